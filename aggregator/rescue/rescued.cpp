#include "aggregator/rescue/rescued.h"

#include <unistd.h>

#include <algorithm>

#include "aggregator/ingest/ingest.h"
#include "aggregator/ingest/names.h"
#include "aggregator/model/merge.h"
#include "share/lib/job/naming.h"
#include "share/lib/job/rescue.h"

namespace memtrace::aggregator {

Rescued::Rescued(const fs::path& job_file, const std::string& key)
    : job_file_(job_file), key_(key), files_(job::rescue_files(job_file, key)) {}

bool Rescued::add_to(Job& job) {
  const auto is_whole = [](const auto& rank) { return rank.second.end_delivered; };
  const bool lacks_nothing = std::ssize(job.ranks) == job.facts.size && std::ranges::all_of(job.ranks, is_whole);
  bool has_gained = false;
  for (const fs::path& file : files_) {
    // A file is of one run, so if nothing is lacking, its first part tells enough: another run's must not be removed.
    job::read_rescue(file, [&](const wire::FromNode& message) {
      Job part;
      if (Ingest(part).apply(message).verdict != Ingest::Verdict::applied) return true;
      if (job.facts.key.empty() || (part.facts.size == job.facts.size && are_of_one_run(job, part))) {
        has_gained |= extend_with(job, std::move(part));
      } else {
        of_other_runs_.push_back(file);
      }
      return !lacks_nothing;
    });
  }
  return has_gained;
}

void Rescued::remove() const {
  for (const fs::path& file : files_) {
    if (std::ranges::count(of_other_runs_, file) == 0) unlink(file.c_str());
  }
  // A folder that was empty may be about to be written to.
  if (!files_.empty()) job::remove_spent_rescue(job_file_, key_);
}

void name_leftovers(Job& job, const std::vector<std::string>& search_dirs) {
  const auto unnamed = unnamed_locations(job);
  if (unnamed.empty()) return;
  wire::NameRequest request = request_names(job, unnamed);
  for (const std::string& folder : search_dirs) request.add_search_dirs(folder);
  apply_names(job::Naming(request).result(), job);
}

}  // namespace memtrace::aggregator
