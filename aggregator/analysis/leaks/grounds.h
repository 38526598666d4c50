// Why a site's growth is believed, or why it is not.
#pragma once

#include <array>
#include <cstdint>

namespace memtrace::analysis {

enum class Basis : std::uint8_t { ages, steady, bursts, doubling, under_noise, spread, last_rise };
inline constexpr std::array kBasisNames{"ages", "steady", "bursts", "doubling", "under_noise", "spread", "last_rise"};

enum class Doubt : std::uint8_t {
  none,
  too_young,  // it has not lasted long enough to judge
  released,   // the program freed it, and went on working
};

struct Grounds {
  Basis basis = Basis::steady;
  double since_s = 0;
  double until_s = 0;     // when it was last seen to grow
  double lifetime_s = 0;  // of the site's other blocks, if that is known
  bool frees_others = false;
  double released_s = 0;  // 0 if it was still held
  int steps = 0;          // 0 if they were too many to count
  int controls = 0;       // the ranks that run the same line, and hold far less
};

}  // namespace memtrace::analysis
