#include "launcher/commands/completion.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "aggregator/ingest/ingest.h"
#include "aggregator/model/merge.h"
#include "aggregator/rescue/liveness.h"
#include "aggregator/rescue/rescued.h"
#include "aggregator/store/job_file.h"
#include "aggregator/store/publisher.h"
#include "share/lib/job/rescue.h"
#include "share/lib/job/spool.h"
#include "share/lib/os/descriptor.h"
#include "share/lib/os/process.h"

namespace memtrace::cli {
namespace {

std::vector<fs::path> sorted_rescue(const fs::path& file, const std::string& key) {
  std::vector<fs::path> files = job::rescue_files(file, key);
  std::ranges::sort(files);
  return files;
}

// An agent that outlived the aggregator has left a spool, and no ledger. Returns whether a rank has gained its end.
bool add_spools(const fs::path& file, const std::string& key, Job& job) {
  const auto whole_ranks = [&] {
    return std::ranges::count_if(job.ranks, [](const auto& rank) { return rank.second.end_delivered; });
  };
  const auto before = whole_ranks();
  const fs::path folder = job::spool_folder(file.parent_path(), key);
  for (const std::string& name : os::names_in(folder)) {
    try {
      Job part;
      if (name.ends_with(job::kSpoolSuffix) &&
          aggregator::Ingest(part).apply(job::read_spool(os::private_folder(folder) / name)).verdict ==
              aggregator::Ingest::Verdict::applied &&
          are_of_one_run(job, part))
        merge_into(job, std::move(part));
    } catch (const std::exception&) {
      continue;  // `memtrace merge` says what is wrong with it
    }
  }
  return whole_ranks() > before;
}

// Returns the files of the rescue that it has read.
std::vector<fs::path> complete_once(const Completion& completion, fs::path& file, bool& is_dead) {
  using Replaces = aggregator::Publisher::Replaces;
  std::error_code ignored;
  const bool exists = fs::exists(file, ignored);
  // Made first, so that it replaces only the version that is read.
  aggregator::Publisher publisher(
      file, file.parent_path() / fmt::format(".memtrace.recover-{}-{}.draft", os::host_name(), getpid()),
      exists ? Replaces::present_file : Replaces::nothing);
  aggregator::Rescued rescued(file, completion.key);
  Job job = exists ? aggregator::read_job(file) : Job();
  if (exists && job.facts.key != completion.key) return rescued.files();
  const bool has_spooled_end = add_spools(file, completion.key, job);
  const bool has_gained = rescued.add_to(job) || has_spooled_end;
  const auto runs = [](const auto& rank) { return rank.second.facts.end.kind == EndKind::running; };
  const bool have_all_ended = !job.ranks.empty() && std::ranges::none_of(job.ranks, runs);
  if (!has_gained && (job.finished || !have_all_ended)) {
    if (job.finished) rescued.remove();
    return rescued.files();
  }
  is_dead = is_dead ||
            aggregator::collection_of(file, job, aggregator::Care::watch, completion.folder) != Collection::running;
  if (!is_dead) return {};

  // Until then the rescue stays: an aggregator that was only suspended may replace an unfinished file.
  job.finished = job.finished || have_all_ended;
  aggregator::name_leftovers(job);
  publisher.commit(job);
  file = publisher.path();
  if (job.finished) rescued.remove();
  return rescued.files();
}

}  // namespace

fs::path complete_file(const Completion& completion) {
  fs::path file = completion.file;
  const fs::path lock_file = job::rescue_folder(file, completion.key) / job::kRescueLock;
  bool is_dead = false;
  // Whoever found the lock taken has left a part, so the folder is looked at again after the lock is let go.
  for (std::vector<fs::path> read; !std::ranges::includes(read, sorted_rescue(file, completion.key));) {
    const auto lock = os::Descriptor::open(lock_file, O_RDWR | O_CREAT);
    // On a file system without locks, only the user can know that nobody else is at it.
    if (flock(lock.get(), LOCK_EX | (completion.waits ? 0 : LOCK_NB)) != 0 && !completion.waits) return file;
    read = complete_once(completion, file, is_dead);
    if (read.empty()) break;
    std::ranges::sort(read);
  }
  job::remove_spent_rescue(file, completion.key);
  return file;
}

}  // namespace memtrace::cli
