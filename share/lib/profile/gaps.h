// What memtrace did not see. Each kind of gap is one row here: its stored name, what it spoils, and its sentence.
#pragma once

#include "share/lib/profile/columns.h"
#include "share/lib/profile/obstacles.h"

namespace memtrace {

// Each layout::Loss has a kind too: see `gap_of`.
enum class GapKind : std::uint8_t {
  // The analyses find these in the data.
  unfinished,
  rank_lost,
  rank_missing,
  recovered,
  no_model,
  paused,
  // An agent records these.
  no_ledger,
  no_runtime,
  not_woken,
  ledger_overwritten,
  agent_suspended,
  unkept_marks,
  summed_processes,
  first_loss
};

constexpr GapKind gap_of(layout::Loss loss) {
  return static_cast<GapKind>(static_cast<int>(GapKind::first_loss) + static_cast<int>(loss));
}

// Each spoils all that those before it do.
enum class Spoils : std::uint8_t {
  detail,      // names or counts are poorer, but no growth is hidden
  sites,       // the kernel's figures stand, but some allocations are not known
  everything,  // nothing is known of a stretch of time
};

struct GapFacts {
  const char* name;
  Spoils spoils;
  // What happened, and what to do. It may name the {command} or, if an analysis finds it, {ranks}, {from}, {to}
  // and the {size} of the growth.
  const char* sentence;
};

inline constexpr std::array kGapFacts{
    GapFacts{"unfinished", Spoils::everything,
             "the data runs to {to}, when the collection had not ended: the job is still running, or memtrace was "
             "killed too. Ask again when it has ended. `memtrace recover` adds the rest or, from a spool, "
             "`memtrace merge`"},
    GapFacts{"rank_lost", Spoils::everything,
             "the data of {ranks} stops early, at {from}: an agent was killed or cut off. `memtrace recover` on "
             "its node adds the rest or, from a spool, `memtrace merge`"},
    GapFacts{"rank_missing", Spoils::everything,
             "no data from {ranks}: not run under memtrace, or not heard from. If a spool was left, `memtrace merge` "
             "adds it"},
    GapFacts{"recovered", Spoils::everything,
             "{ranks} outlived memtrace's agent or died with it. The allocations are recovered to the last recorded "
             "block, but their history stops at {from}, and the resident peak may have been higher"},
    GapFacts{"no_model", Spoils::sites,
             "only an outline of {ranks} is stored, and no rank that is stored whole is alike: it has just changed, or "
             "its node has too many kinds of rank. Ask again, or choose it with `memtrace ctl snapshot --ranks`"},
    GapFacts{"paused", Spoils::sites,
             "{ranks} grew by up to {size} while recording was paused, between {from} and {to}. Record that part of "
             "the run too"},
    GapFacts{"no_ledger", Spoils::sites,
             "no allocation of {command} was seen, so it has process figures only. It is static or setuid, or had no "
             "room for a ledger: link it dynamically, and check the space in /dev/shm and ulimit -f"},
    GapFacts{"no_runtime", Spoils::sites,
             "{command} ran without memtrace's runtime, so it has process figures only. It is static, or was started "
             "without LD_PRELOAD: link it dynamically, and pass that variable on"},
    GapFacts{"not_woken", Spoils::sites,
             "{command} did not wake, so it has process figures only. It allocated nothing meanwhile, or had no room "
             "in /dev/shm"},
    GapFacts{"ledger_overwritten", Spoils::sites,
             "{command} overwrote memtrace's records, which stop there. Look for a stray write with AddressSanitizer"},
    GapFacts{"agent_suspended", Spoils::sites,
             "its agent was suspended for so long that the program stopped recording. Attach again"},
    GapFacts{"unkept_marks", Spoils::detail, "there was no room for more marks"},
    GapFacts{"summed_processes", Spoils::sites,
             "{command} ran more often than can be kept apart, so some that grew to their end were summed and not "
             "judged. Run one of them under memtrace by itself"},
    // In the order of layout::Loss.
    GapFacts{"no_room_for_stacks", Spoils::sites,
             "{command} had no room for more call stacks, so some allocations are counted without one. Check the space "
             "in /dev/shm, and ulimit -f, -n and -v. If those are ample, --exact lifts memtrace's own bound"},
    GapFacts{"no_room_for_blocks", Spoils::sites,
             "{command} had no memory to record some allocations, so its figures are too low. Check the space in "
             "/dev/shm, and ulimit -f and -v. If those are ample, --exact lifts memtrace's own bound"},
    GapFacts{"missed_frees", Spoils::detail,
             "{command} freed some blocks behind memtrace's back, so its live bytes may be too high"},
    GapFacts{"no_unwinder", Spoils::detail,
             "{command} had no memory for unwinding, so its stacks have one frame. Check ulimit -v"},
    GapFacts{"unknown_python", Spoils::detail,
             "{command} is a Python whose frames memtrace cannot read, so its stacks are native only. Use CPython 3.11 "
             "to 3.14, with its GIL"},
    GapFacts{"too_many_marks", Spoils::detail,
             "{command} made more marks than are kept: 256, and 16 of one name. The later ones are left out"},
    GapFacts{"own_allocator", Spoils::sites,
             "{command} has an allocator linked into its executable, so an attach sees its mappings but not its heap"},
    GapFacts{"no_cupti", Spoils::sites,
             "{command} uses CUDA, but libcupti was not found, so its devices have the driver's totals and no sites. "
             "Set CUDA_HOME, or put CUPTI's folder in LD_LIBRARY_PATH"},
    GapFacts{"cupti_failed", Spoils::sites,
             "{command} uses CUDA, but CUPTI refused to start, so its devices have the driver's totals and no sites. "
             "Use the CUPTI of a toolkit that the driver supports"},
    GapFacts{"cupti_taken", Spoils::sites,
             "{command} has a CUDA profiler of its own, and CUPTI serves only one. From when that started, its devices "
             "have the driver's totals, and its sites stand still"},
    GapFacts{"no_back_end", Spoils::sites,
             "{command} uses CUDA, but this memtrace was built without CUDA's headers, so its devices have the "
             "driver's totals and no sites. Build it with CUDA_HOME set"},
    GapFacts{"unknown_mpi", Spoils::detail,
             "{command} has an MPI that is neither Open MPI nor of MPICH's ABI, so MPI objects and MPI_Pcontrol are "
             "not followed. All else is recorded"},
    GapFacts{"unmatched_pops", Spoils::detail,
             "{command} ended regions that it had not begun on the same thread. Those calls were counted and ignored"},
    GapFacts{"too_many_names", Spoils::detail,
             "{command} has more regions or labels than are kept, or nests its regions over 32 deep. The later ones "
             "count as the region around them, or have no label"},
    GapFacts{"unknown_framework", Spoils::detail,
             "{command} has a PyTorch or a Kokkos that memtrace does not know, or that was built without its tool "
             "interface. Its memory is recorded, but not by tensor or by View"},
    GapFacts{"kokkos_taken", Spoils::detail,
             "{command} names a Kokkos tool on its command line, or one that cannot be loaded, so its Views have no "
             "labels. Name the tool in KOKKOS_TOOLS_LIBS (before Kokkos 3.7, KOKKOS_PROFILE_LIBRARY), and both run"},
};
static_assert(kGapFacts.size() == static_cast<std::size_t>(GapKind::first_loss) + layout::kLosses,
              "each kind and each loss needs its row");

constexpr const GapFacts& facts_of(GapKind kind) { return kGapFacts[static_cast<std::size_t>(kind)]; }

inline constexpr auto kGapNames = [] {
  std::array<const char*, kGapFacts.size()> names{};
  std::ranges::transform(kGapFacts, names.begin(), &GapFacts::name);
  return names;
}();
constexpr const auto& names_of(GapKind /*any*/) { return kGapNames; }

// One that an agent recorded. It lasts to the rank's end.
struct Gap {
  static constexpr const char* kTable = "gaps";
  GapKind kind{};
  std::string command{};                // of its processes, which may have been summed since
  std::optional<Moment> from_s{};       // the last reading without it
  std::optional<std::int64_t> count{};  // of the events that were lost
  Obstacle cause{};                     // of one for which a process has no allocations at all
  bool operator==(const Gap&) const = default;
  void columns(auto column) {
    column("kind", kind);
    column("command", command);
    column("from_s", from_s);
    column("count", count);
    column("cause", cause);
  }
};

// The sentence of a kind that an agent records.
std::string sentence_of(GapKind kind, std::string_view command, Obstacle cause = {});

}  // namespace memtrace
