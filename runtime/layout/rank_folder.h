// What the runtime and the shim know of the private folder that holds one rank's ledgers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace memtrace::layout {

constexpr const char* kFolderVariable = "MEMTRACE_RANK_FOLDER";

enum class Sampling : std::uint32_t { automatic, fixed, exact };

// In the rank's folder. Options are parsed outside the program, which only reads this.
constexpr const char* kSettingsFile = "settings";
struct RecordingSettings {
  Sampling sampling;
  std::uint32_t spans_nodes;
  std::uint64_t interval;
  std::uint32_t paused;
  std::uint32_t leased;
  std::uint32_t drivers_off = 0;  // a bit for each Driver
  std::uint32_t times_os_calls = 0;
  std::uint64_t reads_load = 0;    // telemetry wants a process's last CPU times and I/O
  std::uint64_t memory_limit = 0;  // the rank's share of its node's or control group's
  std::uint64_t scans_at_end = 0;
  std::uint64_t frameworks_off = 0;
};
constexpr std::int64_t kLeaseNs = 30'000'000'000;

// A preloaded runtime that records nothing looks for this file, by uid and pid. It holds the path of a rank's folder.
constexpr const char* kWakeFileFormat = "/dev/shm/memtrace-%u/wake-%d";
constexpr const char* kDormantVariable = "MEMTRACE_DORMANT";

// The library that attach injects, and its two entry points. Each takes a rank's folder.
constexpr const char* kInjectedLibrary = "libmemtrace-attach.so";
constexpr const char* kAttachFunction = "memtrace_attach";
constexpr const char* kDetachFunction = "memtrace_detach";

// In the job's folder, which is the parent of the rank's.
constexpr const char* kRendezvousFile = "rendezvous";
constexpr std::size_t kMaxRendezvousBytes = 16384;

}  // namespace memtrace::layout
