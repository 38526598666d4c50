// The arrays that surveys have met, each stack's as they were when it held most.
#pragma once

#include "agent/survey/variables.h"

namespace memtrace::agent {

struct PlacedArray {
  LargeArray row;
  std::vector<Extent> blocks;
  bool is_live = true;       // at the last survey
  bool is_steady = false;    // its sample was the same at the one before
  bool is_on_board = false;  // another rank has had that sample
  double hashed_s = 0;       // the process's age when all of it was last read
};

// Those of one stack, name and size are one array. The largest come first.
std::vector<PlacedArray> arrays_of(std::span<const PlacedBlock> blocks, const std::vector<std::string>& names,
                                   const std::vector<Variables::Large>& statics);

class ArrayBook {
 public:
  // Takes one survey's arrays, and keeps the `most` largest of all.
  void update(std::vector<PlacedArray> found, std::size_t most);

  // The smallest that is worth reading in full, so that a huge one keeps none waiting. Null if there is none.
  PlacedArray* next_to_hash(double age_s, bool with_zeros);
  // Null unless it is live, and still has that sample.
  PlacedArray* find(const PlacedArray& earlier);

  [[nodiscard]] std::vector<LargeArray> rows() const;

 private:
  std::vector<PlacedArray> arrays_;  // the largest first
};

}  // namespace memtrace::agent
