// The bytes of a ledger: the file on tmpfs that one process writes and its agent reads.
// Both come from one installation, so the layout may change freely if kLedgerVersion does.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <tuple>

#include "runtime/layout/age_layout.h"
#include "runtime/layout/block_tables.h"
#include "runtime/layout/device_layout.h"
#include "runtime/layout/memory_kind.h"
#include "runtime/layout/os_call_layout.h"
#include "runtime/layout/region_layout.h"

namespace memtrace::layout {

constexpr std::uint64_t kLedgerMagic = 0x7265'6764'656c'746d;  // "mtledger"
constexpr std::uint32_t kLedgerVersion = 8;
constexpr const char* kLedgerSuffix = ".ledger";

constexpr std::uint32_t kMaxStackDepth = 256;
constexpr std::uint32_t kMaxStacks = 1U << 20;
constexpr std::uint32_t kMaxFrames = 1U << 23;
constexpr std::uint32_t kMaxModules = 1U << 16;
constexpr std::uint32_t kMaxHotSites = 2048;
constexpr std::uint32_t kMaxHotSlots = 10240;
constexpr std::uint32_t kMaxStartedThreads = 1U << 16;
constexpr std::uint32_t kMaxMarks = 256;
constexpr std::uint32_t kMaxMarksOfOneName = 16;
constexpr std::uint32_t kMaxMarkedLevels = 1U << 20;

// Stand in for a module's index.
constexpr std::int32_t kNoModule = -1;  // generated code: the address is absolute
constexpr std::int32_t kCutHere = -2;   // the stack went on beyond kMaxStackDepth

// A node of the call tree. Frame 0 is the root, and a parent comes before its children.
struct Frame {
  std::uint32_t parent;
  std::int32_t module;
  std::uint64_t address;  // a return address, as the ELF file numbers it, or a line of Python
};

struct ModuleId {
  std::uint8_t size;
  std::array<std::uint8_t, 39> bytes;
};

// An ELF file or, if it names a `function`, one function of a Python file.
struct Module {
  ModuleId id;
  std::array<char, 856> path;
  std::array<char, 128> function;
};

// Bytes, with the variance that sampling gave them.
struct Level {
  std::int64_t bytes;
  double variance;
};

struct Stack {
  std::uint32_t frame;
  MemoryKind kind;
  std::uint16_t hot_blocks;
  std::int64_t
      hot_bytes;  // these two are the part of what is live that was taken from hot slots when they were last settled
  std::uint64_t epoch;  // if it is the kind's epoch, `at_peak` holds; if older, `live` is the value at the peak
  Level live;
  Level at_peak;
  Level allocated;
  double allocations;
  double allocations_variance;
  double live_blocks;
  std::int64_t marked;  // its live bytes at the last mark
  Tick last_birth;
  std::uint32_t ages;  // its record, counted from 1; 0 if it has none
};

// A site that allocates too fast to unwind each time writes the next two without the lock. Each has a cache line.
// What it has allocated adds to its stack's sums.
struct alignas(64) HotSum {
  std::uint32_t stack;
  std::int64_t allocations;
  std::int64_t bytes;
};

// A block's size and stack in one word, so that it comes and goes with one store. 0 is no block.
struct HotBlock {
  static constexpr int kStackBits = 20;
  std::uint64_t word;

  static HotBlock of(std::uint64_t size, std::uint32_t stack) { return {size << kStackBits | stack}; }
  [[nodiscard]] std::int64_t size() const { return static_cast<std::int64_t>(word >> kStackBits); }
  [[nodiscard]] std::uint32_t stack() const { return word & ((1U << kStackBits) - 1); }
};
static_assert(kMaxStacks <= 1U << HotBlock::kStackBits);

struct alignas(64) HotSlot {
  std::uint64_t address;
  HotBlock held;
  HotBlock settled;  // what its stack counts of it
};

// What one stack held at a mark, if that is not what it held at the mark before.
struct MarkedLevel {
  std::uint32_t stack;
  float blocks;
  Level live;
};

struct Mark {
  std::int64_t at_ns;
  std::uint32_t levels_end;  // its levels begin where those of the mark before it end
  std::array<char, 116> name;
};

// A slot of a hash table of the largest live blocks, whose pages the agent looks up. It is empty while `size` is 0.
struct LargeBlock {
  std::uint64_t address;
  std::uint64_t size;
  std::uint32_t stack;
};
constexpr std::size_t kLargeBlocks = 4096;

// The call that started the last thread to have its stack at this address. The stack may be gone.
struct StartedThread {
  std::uint64_t address;
  std::uint32_t stack;
};

// The free bytes in glibc's heap that lie just below one stack's live blocks, and so cannot be given back.
struct Pin {
  std::int64_t bytes;
  std::uint32_t stack;
};

// These stand for the call in the Failure of a stack that overflowed.
constexpr const char* kMainStack = "main stack";
constexpr const char* kThreadStack = "thread stack";

// An allocation that was refused, with the process as it was then. A limit of 0 is none.
struct Failure {
  std::int64_t at_ns;
  std::uint64_t size;
  std::uint32_t stack;
  std::int32_t error;
  std::array<char, 40> call;
  std::int64_t heap;
  std::int64_t rss;
  std::int64_t virtual_size;
  std::int64_t address_limit;
  std::int64_t data_limit;
  std::int64_t mappings;  // 0 if they were not counted
  DeviceState device;
  std::int64_t stack_limit;
};

// The first half keeps the first failures, and the second half the latest.
constexpr std::size_t kFailures = 16;
constexpr std::size_t failure_slot(std::uint64_t number) {
  return number < kFailures / 2 ? number : kFailures / 2 + number % (kFailures / 2);
}

// The only fields that the agent writes. The program can pause itself too.
struct Switches {
  std::int32_t paused;
  std::int32_t stopped;
  std::int64_t lease_until_ns;  // unless it is 0, recording stops then: an attached agent may have been killed
  ScanAtEnd scan;
  std::uint32_t pins_asked;  // how often
};

// The last allocation to raise a peak by a percent or so. What comes after it says little of the peak.
struct PeakCall {
  std::int64_t peak;  // 0 if there is none
  std::int64_t at_ns;
  std::uint32_t stack;
};

struct Total {
  std::int64_t live;
  std::int64_t peak;
  std::uint64_t epoch;
  std::int64_t peak_at_ns;
  PeakCall call;
};

// An append-only array whose chunks double in size, so that records never move.
struct Section {
  static constexpr std::uint32_t kChunks = 24;
  std::uint32_t count;  // stored after the record that it admits
  std::array<std::uint64_t, kChunks> chunk_offset;
};

template <typename Record>
struct Chunks {
  static constexpr std::uint32_t kFirst = std::bit_floor(16384 / sizeof(Record));
  static constexpr std::uint32_t holding(std::uint32_t index) { return std::bit_width(index / kFirst + 1) - 1; }
  static constexpr std::uint32_t start(std::uint32_t chunk) { return kFirst * ((1U << chunk) - 1); }
  static constexpr std::uint32_t length(std::uint32_t chunk) { return kFirst << chunk; }
};

template <typename Row, std::uint32_t kMost>
struct SectionOf {
  using Record = Row;
  static constexpr std::uint32_t kLimit = kMost;
};

// The one list of sections, for writer and reader. A section is known by its record.
using Sections = std::tuple<SectionOf<Stack, kMaxStacks>,                  //
                            SectionOf<Frame, kMaxFrames>,                  //
                            SectionOf<Module, kMaxModules>,                //
                            SectionOf<Mark, kMaxMarks>,                    //
                            SectionOf<MarkedLevel, kMaxMarkedLevels>,      //
                            SectionOf<DeviceShare, kMaxDeviceSums>,        //
                            SectionOf<CopySum, kMaxDeviceSums>,            //
                            SectionOf<ThreadCalls, kMaxTimedThreads>,      //
                            SectionOf<Ages, kMaxAgedStacks>,               //
                            SectionOf<StartedThread, kMaxStartedThreads>,  //
                            SectionOf<Region, kMaxNames>,                  //
                            SectionOf<Cache, kMaxCaches>,                  //
                            SectionOf<HotSum, kMaxHotSites>,               //
                            SectionOf<HotSlot, kMaxHotSlots>>;

template <typename Record, std::size_t kFrom = 0>
consteval std::size_t section_number() {
  if constexpr (std::is_same_v<Record, typename std::tuple_element_t<kFrom, Sections>::Record>) {
    return kFrom;
  } else {
    return section_number<Record, kFrom + 1>();
  }
}

template <typename Record>
constexpr std::uint32_t kMostRecords = std::tuple_element_t<section_number<Record>(), Sections>::kLimit;

enum class Loss : std::uint8_t {
  no_stack,
  no_room_for_block,
  missed_free,
  no_unwinder,
  unknown_python,
  mark,
  own_allocator,
  no_cupti,
  cupti_failed,
  cupti_taken,
  no_back_end,
  unknown_mpi,
  unmatched_pop,
  name,
  unknown_framework,
  kokkos_taken
};
constexpr std::size_t kLosses = 16;

enum class MpiMoment : std::uint8_t { init_called, init_returned, finalize_called, finalize_returned };
constexpr std::size_t kMpiMoments = 4;

// The process's own /proc files as it ended, since a short one may end before its agent looks.
struct ExitSnapshot {
  std::int32_t exited;
  std::int32_t status;
  std::array<char, 2560> proc_status;
  std::array<char, 1280> smaps_rollup;
  std::array<char, 512> proc_stat;
  std::array<char, 256> proc_io;
};

// What the runtime has made resident in the process, as of now. The agent takes it off the job's need, so it errs low.
struct OwnMemory {
  std::int64_t tables;  // these two are anonymous
  std::int64_t unwinding;
  std::int64_t file;
};

// Times are CLOCK_MONOTONIC.
struct Header {
  std::uint64_t magic;  // stored last
  std::uint32_t version;
  std::int32_t pid;
  std::int32_t parent_pid;
  std::int32_t forked;  // still a copy of its parent
  std::uint64_t pid_namespace;
  std::int64_t started_ns;
  std::array<char, 256> command;

  std::array<Section, std::tuple_size_v<Sections>> sections;
  // Each is 0 until it is needed.
  std::uint64_t large_blocks_offset;
  std::uint64_t device_pages_offset;
  std::uint64_t slow_calls_offset;
  std::uint32_t drivers;  // a bit for each whose devices the process uses
  std::uint32_t pauses;   // that the program has made, as one may fall between two readings
  BlockTables block_tables;
  std::uint32_t endings;  // at which it has waited for a scan

  Switches switches;
  std::uint64_t changes;
  std::uint64_t allocated;  // all that was ever recorded: a clock that only work moves
  std::array<Total, kMemoryKinds> totals;
  std::uint64_t largest_interval;  // 0 while every block has been recorded
  std::uint64_t sampled_frees;
  std::int64_t own_bytes;  // the most that it has reserved
  OwnMemory own_now;
  std::int64_t own_ns;  // measured under --sample auto only
  std::array<std::uint64_t, kLosses> losses;

  std::array<std::int64_t, kMpiMoments> mpi_ns;
  std::int32_t mpi_rank;
  std::int32_t mpi_size;  // 0 until a shim has confirmed it

  std::uint32_t pins_answered;
  std::array<Pin, 4> pins;  // the largest first

  std::uint64_t failure_count;
  std::array<Failure, kFailures> failures;

  ExitSnapshot exit_snapshot;
  std::int64_t max_communicators;  // that its MPI allows; 0 until it makes an object, or if that is unknown

  template <typename Record>
  Section& section() {
    return sections[section_number<Record>()];
  }
  template <typename Record>
  [[nodiscard]] const Section& section() const {
    return sections[section_number<Record>()];
  }

  void count(Loss loss) { ++losses[static_cast<std::size_t>(loss)]; }
};

}  // namespace memtrace::layout
