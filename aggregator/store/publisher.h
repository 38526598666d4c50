// Publishes a job file so that it is whole at every moment. A published file is never written again:
// HDF5 has no journal, so each commit writes a fresh hidden file, syncs it and renames it.
#pragma once

#include <sys/types.h>

#include <array>
#include <filesystem>
#include <optional>

#include "aggregator/model/job.h"

namespace memtrace::aggregator {

// job.h5, job.1.h5, job.2.h5 and so on.
std::filesystem::path numbered_name(const std::filesystem::path& path, int number);

// It replaces only its own last commit, and what it was told that it may. Any other file keeps the name, and the
// result takes a numbered one.
class Publisher {
 public:
  enum class Replaces : std::uint8_t {
    nothing,
    present_file,  // the one that has the name now
    earlier_jobs,  // that, and the file of any job that started before this one, which may still be writing
  };

  // `draft` is in the same folder as `wanted`.
  Publisher(std::filesystem::path wanted, std::filesystem::path draft, Replaces replaces);

  // Throws, and leaves the last commit as it was, if it cannot write.
  void commit(const Job& job);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

  // What to tell the user about the name, if anything.
  [[nodiscard]] std::string notice() const;

 private:
  // Tells one version of a file from the next. An inode's number alone would not, as it is soon used again.
  using Stamp = std::array<std::int64_t, 4>;

  static std::optional<Stamp> stamp_of(const std::filesystem::path& file);
  [[nodiscard]] bool may_replace(const Job& job) const;
  [[nodiscard]] std::optional<mode_t> mode_to_keep() const;
  void take_free_name();

  std::filesystem::path wanted_;
  std::filesystem::path path_;
  std::filesystem::path draft_;
  Replaces replaces_;
  std::optional<Stamp> replaceable_;
  bool has_committed_ = false;
  bool lost_name_ = false;
};

}  // namespace memtrace::aggregator
