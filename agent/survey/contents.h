// Hashes an array's contents, so that ranks can be compared while nothing of them is stored.
// A hash is a sum over parts, each seeded with its place in its block. So it does not depend on where the blocks lie,
// on their order, or on which pages of zeros were touched, and that of zeros is 0.
#pragma once

#include "agent/survey/private_pages.h"

namespace memtrace::agent {

struct ContentSample {
  std::int64_t hash = 0;
  std::int64_t bytes = 0;
};
// How many reads a sample of so many blocks takes.
std::size_t sample_parts(std::size_t blocks);
// Of both ends of each block, and places between. Null unless all are the process's own.
std::optional<ContentSample> sample_of(const PrivatePages& pages, std::span<const Extent> blocks);

// Goes through all of the blocks, a step at a time.
class WholeHash {
 public:
  explicit WholeHash(std::vector<Extent> blocks) : blocks_(std::move(blocks)) {}

  // Of up to 1 MiB.
  void step(const PrivatePages& pages);

  [[nodiscard]] bool is_over() const { return has_failed_ || block_ == blocks_.size(); }
  // Once it is over. Null unless all pages were the process's own.
  [[nodiscard]] std::optional<std::int64_t> hash() const;

 private:
  std::vector<Extent> blocks_;
  std::size_t block_ = 0;
  std::uint64_t offset_ = 0;
  std::uint64_t sum_ = 0;
  bool has_failed_ = false;
};

}  // namespace memtrace::agent
