// Publishes a job file so that it is whole at every moment. A published file is never written again:
// HDF5 has no journal, so each commit writes a fresh hidden file, syncs it and renames it.
#pragma once

#include <filesystem>

#include "aggregator/model/job.h"

namespace memtrace::aggregator {

// job.h5, job.1.h5, job.2.h5 and so on.
std::filesystem::path numbered_name(const std::filesystem::path& path, int number);

class Publisher {
 public:
  // `draft` is in the same folder as `wanted`. Unless it may `overwrite`, it takes a numbered name beside an earlier
  // file.
  Publisher(std::filesystem::path wanted, std::filesystem::path draft, bool overwrite);

  // Throws, and leaves the last commit as it was, if it cannot write.
  void commit(const Job& job);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // What to tell the user about the name, if anything.
  [[nodiscard]] std::string notice() const;

 private:
  void take_free_name();

  std::filesystem::path wanted_;
  std::filesystem::path path_;
  std::filesystem::path draft_;
  bool owns_name_;
};

}  // namespace memtrace::aggregator
