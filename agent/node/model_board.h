// Which of a node's ranks is the model for each likeness. It lies in the memory that their agents share, and starts as
// zeros.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "agent/history/likeness.h"

namespace memtrace::agent {

class ModelBoard {
 public:
  static constexpr std::uint32_t kSlots = 1024;

  // Whether the rank in this slot is the model: the first to claim that is, if there is room for another.
  bool claim(std::uint32_t slot, Likeness likeness, double now_s, double valid_for_s);

 private:
  struct Claim {
    std::atomic<std::int64_t> likeness;
    std::atomic<double> until_s;
  };
  std::array<Claim, kSlots> claims_;
  std::atomic<std::uint32_t> used_;
};

}  // namespace memtrace::agent
