// A program for each seed: a mix of healthy habits and, for an odd seed, one planted leak.
#pragma once

#include "replay.h"

namespace memtrace::generated {

struct Specimen {
  Program program;
  std::vector<std::string> lines;  // what each does, from line 1 on
  int leaking_line = 0;
  std::vector<int> leaking_ranks;

  // Empty if the verdict is right: the planted line first, with its ranks, or else no leak.
  [[nodiscard]] std::string mistake_in(const Outcome& outcome) const;
};

Specimen generate(std::uint64_t seed);

}  // namespace memtrace::generated
