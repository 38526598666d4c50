// What the runtime and the shim know of the private folder that holds one rank's ledgers.
#pragma once

#include <array>
#include <cstdint>

namespace memtrace::layout {

constexpr const char* kFolderVariable = "MEMTRACE_RANK_FOLDER";

// One of these marks a process as a rank that an MPI launcher started.
inline constexpr std::array kRankVariables{"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"};

enum class Sampling : std::uint32_t { automatic, fixed, exact };

// In the rank's folder. Options are parsed outside the program, which only reads this.
constexpr const char* kOrdersFile = "orders";
struct Orders {
  Sampling sampling;
  std::uint32_t spans_nodes;
  std::uint64_t interval;
};

// In the job's folder, which is the parent of the rank's.
constexpr const char* kRendezvousFile = "rendezvous";
constexpr std::size_t kMaxRendezvousBytes = 16384;

}  // namespace memtrace::layout
