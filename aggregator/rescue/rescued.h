// Adds to a job what was rescued beside its file.
#pragma once

#include "aggregator/model/job.h"
#include "share/lib/os/files.h"

namespace memtrace::aggregator {

class Rescued {
 public:
  // Of the files that are there now.
  Rescued(const fs::path& job_file, const std::string& key);

  [[nodiscard]] const std::vector<fs::path>& files() const { return files_; }

  // Returns whether the job has gained anything. A job without facts takes those of the first part.
  bool add_to(Job& job);

  // Once the job is in a file that nobody will replace.
  void remove() const;

 private:
  fs::path job_file_;
  std::string key_;
  std::vector<fs::path> files_;
  std::vector<fs::path> of_other_runs_;  // that had the same key
};

// Names the frames that no node has named. Clusters share their software, so this one is likely to have the same files.
void name_leftovers(Job& job, const std::vector<std::string>& search_dirs = {});

}  // namespace memtrace::aggregator
