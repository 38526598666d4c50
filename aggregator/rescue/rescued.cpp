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
    : folder_(job::rescue_folder(job_file, key)), files_(job::rescue_files(job_file, key)) {}

bool Rescued::add_to(Job& job) {
  const auto is_whole = [](const auto& rank) { return rank.second.end_delivered; };
  const bool lacks_nothing = std::ssize(job.ranks) == job.facts.size && std::ranges::all_of(job.ranks, is_whole);
  bool has_gained = false;
  for (const fs::path& file : files_) {
    // Ledgers are read even then, as those of an earlier run must not be removed.
    if (lacks_nothing && file.extension() != job::kOfLedgers) continue;
    job::read_rescue(file, [&](const wire::FromNode& message) {
      Job part;
      if (Ingest(part).apply(message).verdict != Ingest::Verdict::applied) return;
      if (job.facts.key.empty() || (part.facts.size == job.facts.size && are_of_one_run(job, part))) {
        has_gained |= extend_with(job, std::move(part));
      } else {
        of_other_runs_.push_back(file);
      }
    });
  }
  return has_gained;
}

void Rescued::remove() const {
  for (const fs::path& file : files_) {
    if (std::ranges::count(of_other_runs_, file) == 0) unlink(file.c_str());
  }
  rmdir(folder_.c_str());
}

void name_leftovers(Job& job, const std::vector<std::string>& search_dirs) {
  const auto unnamed = unnamed_locations(job);
  if (unnamed.empty()) return;
  wire::NameRequest request = request_names(job, unnamed);
  for (const std::string& folder : search_dirs) request.add_search_dirs(folder);
  apply_names(job::Naming(request).result(), job);
}

}  // namespace memtrace::aggregator
