#include "agent/node/model_board.h"

namespace memtrace::agent {

// Two may claim at the same moment. Then the later slot gives way at its next look.
bool ModelBoard::claim(std::uint32_t slot, Likeness likeness, double now_s, double valid_for_s) {
  constexpr int kMostModels = 12;
  constexpr int kMostWithTrouble = 16;
  for (std::uint32_t used = used_; used <= slot && !used_.compare_exchange_weak(used, slot + 1);) {
  }
  Claim& mine = claims_.at(slot);
  const bool was_model = mine.likeness == likeness.whole && mine.until_s > now_s;
  int models = 0;
  bool is_taken = false;
  for (std::uint32_t other = 0; other < std::min<std::uint32_t>(used_, kSlots); ++other) {
    if (other == slot || claims_[other].until_s <= now_s) continue;
    ++models;
    is_taken = is_taken || (claims_[other].likeness == likeness.whole && (!was_model || other < slot));
  }
  const bool is_model = !is_taken && (was_model || models < (likeness.trouble != 0 ? kMostWithTrouble : kMostModels));
  mine.likeness = likeness.whole;
  mine.until_s = is_model ? now_s + valid_for_s : 0;
  return is_model;
}

}  // namespace memtrace::agent
