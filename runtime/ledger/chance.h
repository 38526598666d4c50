// The arithmetic of sampling, shared by the sampler and by thinning.
#pragma once

#include <cstdint>

#include "runtime/ledger/series_math.h"

namespace memtrace::runtime {

constexpr std::uint64_t kAlwaysRecorded = 512 << 10;

// The bytes that a block counts as when sampling: about what it takes from the allocator.
// At their true size, tiny blocks would be so rarely seen that their count's error could not be told.
constexpr std::uint64_t footprint(std::uint64_t size) { return size | 31; }

// The chance that a block is recorded at a mean interval; an interval of 0 records all.
inline double chance_of(std::uint64_t size, std::uint64_t interval) {
  if (interval == 0 || size >= kAlwaysRecorded) return 1;
  return one_minus_decay(static_cast<double>(footprint(size)) / static_cast<double>(interval));
}

// The ledger counts whole bytes. A weight is moved, up or down as `uniform` falls, to where its block stands for a
// whole number of them: rounded to the nearest, millions of like blocks would all err the same way.
inline float whole_weight(std::uint64_t size, double weight, double uniform) {
  const auto bytes = static_cast<double>(size);
  if (weight == 1 || size == 0) return static_cast<float>(weight);
  return static_cast<float>(static_cast<double>(static_cast<std::int64_t>(bytes * weight + 1 - uniform)) / bytes);
}

// SplitMix64: eight bytes of state, since each thread has one.
class Random {
 public:
  constexpr Random() = default;
  explicit Random(std::uint64_t seed) : state_(seed) { state_ = next(); }

  // In (0, 1].
  double uniform() { return static_cast<double>((next() >> 11) + 1) * 0x1p-53; }

 private:
  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9e37'79b9'7f4a'7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58'476d'1ce4'e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d0'49bb'1331'11eb;
    return bits ^ (bits >> 31);
  }

  std::uint64_t state_ = 0;
};

}  // namespace memtrace::runtime
