// Why the runtime does not record in a process. The warnings, `doctor` and `attach` all take their words from here.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace memtrace {

enum class Obstacle : std::uint8_t {
  unknown,
  static_program,
  setuid,
  musl,
  bits_32,
  other_processor,
  no_preload,
  no_folder,
  container,
};

struct ObstacleFacts {
  const char* name;
  const char* state;  // follows the program's name
  const char* remedy;
};

inline constexpr std::array kObstacleFacts{
    ObstacleFacts{"unknown", "", ""},
    ObstacleFacts{"static", "is statically linked",
                  "link it dynamically, as nothing can be preloaded into a static or setuid program"},
    ObstacleFacts{"setuid", "is setuid or setgid",
                  "profile a plain copy of it, as nothing can be preloaded into a static or setuid program"},
    ObstacleFacts{"musl", "uses musl as its C library", "build it against glibc 2.17 or later"},
    ObstacleFacts{"32_bit", "is a 32-bit program", "build it for 64 bits"},
    ObstacleFacts{"other_processor", "is built for another processor", "use a memtrace that is built for that one"},
    ObstacleFacts{"no_preload", "was started without memtrace's runtime",
                  "pass LD_PRELOAD on to it, and let it see the files that this names"},
    ObstacleFacts{"no_folder", "could not make its ledger",
                  "check that it sees memtrace's folder in /dev/shm, the space there, and ulimit -f"},
    ObstacleFacts{"container", "ran a program in a container that did not take memtrace's runtime",
                  "ask `memtrace doctor IMAGE:PROGRAM` why"},
};
static_assert(kObstacleFacts.size() == static_cast<std::size_t>(Obstacle::container) + 1, "each needs its row");

constexpr const ObstacleFacts& facts_of(Obstacle obstacle) {
  return kObstacleFacts[static_cast<std::size_t>(obstacle)];
}

inline constexpr auto kObstacleNames = [] {
  std::array<const char*, kObstacleFacts.size()> names{};
  std::ranges::transform(kObstacleFacts, names.begin(), &ObstacleFacts::name);
  return names;
}();
constexpr const auto& names_of(Obstacle /*any*/) { return kObstacleNames; }

}  // namespace memtrace
