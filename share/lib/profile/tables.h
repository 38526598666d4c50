// The small tables that a rank or a process has beside its stacks and series. Each row lists its columns once,
// and the stream, the job file and `merge` all follow that list. A new table is a row type and a member below.
#pragma once

#include "share/lib/profile/array_tables.h"
#include "share/lib/profile/device_tables.h"
#include "share/lib/profile/gaps.h"
#include "share/lib/profile/growth_tables.h"
#include "share/lib/profile/holder_tables.h"
#include "share/lib/profile/owner_tables.h"
#include "share/lib/profile/region_tables.h"
#include "share/lib/profile/telemetry_tables.h"

namespace memtrace {

struct Mark {
  static constexpr const char* kTable = "marks";
  static constexpr Summing kSumming{Summing::of_largest};
  std::string name;
  Moment time_s{};
  bool operator==(const Mark&) const = default;
  void columns(auto column) {
    column("name", name);
    column("time_s", time_s);
  }
};

// What a stack held at a mark, if that is not what it held at the process's mark before.
struct MarkedLevel {
  static constexpr const char* kTable = "marked_levels";
  static constexpr Summing kSumming{Summing::of_largest};
  std::int64_t mark = 0;  // counted within its process
  FrameId stack = kRootFrame;
  MemoryKind kind = MemoryKind::heap;
  Bytes live = 0;
  double live_variance = 0;
  bool operator==(const MarkedLevel&) const = default;
  void columns(auto column) {
    column("mark", mark);
    column("stack", stack);
    column("kind", kind);
    column("live", live, kBytes);
    column("live_variance", live_variance, kBytesSquared);
  }
};

// An allocation that was refused, or a stack that overflowed, with its process as it was then.
struct Failure {
  static constexpr const char* kTable = "failures";
  static constexpr Summing kSumming{Summing::greatest, layout::kFailures};
  Moment time_s{};
  std::string call;
  FrameId stack = kRootFrame;
  MemoryKind kind = MemoryKind::heap;
  double size = 0;  // an absurd one does not fit an integer
  std::int64_t error = 0;
  Bytes heap = 0;
  Bytes rss = 0;
  Bytes virtual_size = 0;
  std::optional<Bytes> address_limit;
  std::optional<Bytes> data_limit;
  std::int64_t mappings = 0;
  std::string device{};  // with its figures then
  std::optional<Bytes> device_live{};
  std::optional<Bytes> device_free{};
  std::optional<Bytes> device_total{};
  std::optional<Bytes> stack_limit{};
  bool operator==(const Failure&) const = default;
  void columns(auto column) {
    column("time_s", time_s, Sum::rank);
    column("call", call);
    column("stack", stack);
    column("kind", kind);
    column("size", size, kBytes);
    column("error", error);
    column("heap", heap, kBytes);
    column("rss", rss, kBytes);
    column("virtual", virtual_size, kBytes);
    column("address_limit", address_limit, kBytes);
    column("data_limit", data_limit, kBytes);
    column("mappings", mappings);
    column("device", device);
    column("device_live", device_live, kBytes);
    column("device_free", device_free, kBytes);
    column("device_total", device_total, kBytes);
    column("stack_limit", stack_limit, kBytes, Since{2});
  }

  // Then `size` is how deep the stack had become.
  [[nodiscard]] bool is_stack_overflow() const { return call == layout::kMainStack || call == layout::kThreadStack; }
};

// How much of a stack's large blocks had been touched, at the reading at which that was most.
struct Residency {
  static constexpr const char* kTable = "residency";
  static constexpr Summing kSumming{Summing::of_largest};
  FrameId stack = kRootFrame;
  MemoryKind kind = MemoryKind::heap;
  Bytes requested = 0;
  Bytes resident = 0;
  bool operator==(const Residency&) const = default;
  void columns(auto column) {
    column("stack", stack);
    column("kind", kind);
    column("requested", requested, kBytes);
    column("resident", resident, kBytes);
  }
};

// A rank's peak by part, in its main process's tables. `time_s` is that of the reading nearest the peak.
struct Breakdown {
  static constexpr const char* kTable = "breakdowns";
  static constexpr Summing kSumming{Summing::of_largest};
  Moment time_s{};
  Bytes heap = 0;
  Bytes allocator = 0;
  Bytes mapped = 0;
  Bytes stacks = 0;
  Bytes static_data = 0;
  Bytes files = 0;
  Bytes shared = 0;
  Bytes own = 0;
  Bytes others = 0;  // the PSS of the rank's other processes
  Bytes swap = 0;
  Bytes huge_pages = 0;
  Bytes copied = 0;
  Bytes files_in_ram = 0;
  Bytes page_tables = 0;
  Bytes before_attach = 0;
  Bytes unknown = 0;
  Bytes reclaimable = 0;  // beside the parts, as swap and huge pages are
  Bytes carried = 0;      // how far that reading was from the peak
  bool operator==(const Breakdown&) const = default;
  void columns(auto column) {
    column("time_s", time_s);
    column("heap", heap, kBytes);
    column("allocator", allocator, kBytes);
    column("mapped", mapped, kBytes);
    column("stacks", stacks, kBytes);
    column("static_data", static_data, kBytes);
    column("files", files, kBytes);
    column("shared", shared, kBytes);
    column("own", own, kBytes);
    column("others", others, kBytes);
    column("swap", swap, kBytes);
    column("huge_pages", huge_pages, kBytes);
    column("copied", copied, kBytes, Since{2});
    column("files_in_ram", files_in_ram, kBytes, Since{2});
    column("page_tables", page_tables, kBytes, Since{2});
    column("before_attach", before_attach, kBytes, Since{2});
    column("unknown", unknown, kBytes, Since{2});
    column("reclaimable", reclaimable, kBytes, Since{2});
    column("carried", carried, kBytes, Since{2});
  }
};

// One of the stacks that grew most in the process's last minute or so.
struct RecentGrowth {
  static constexpr const char* kTable = "recent_growth";
  static constexpr Summing kSumming{Summing::dropped};
  FrameId stack = kRootFrame;
  MemoryKind kind = MemoryKind::heap;
  Moment since_s{};
  Bytes grown = 0;
  bool operator==(const RecentGrowth&) const = default;
  void columns(auto column) {
    column("stack", stack);
    column("kind", kind);
    column("since_s", since_s);
    column("grown", grown, kBytes);
  }
};

struct ProcessTables {
  std::vector<Mark> marks;
  std::vector<MarkedLevel> marked_levels;
  std::vector<Failure> failures;
  std::vector<Residency> residency;
  std::vector<LargeArray> arrays;
  std::vector<Survey> survey;        // at most one
  std::vector<Breakdown> breakdown;  // at most one
  std::vector<RecentGrowth> recent_growth;
  std::vector<Lifetime> lifetimes;
  std::vector<Survivors> survivors;
  std::vector<ClimbLevel> climbs;

  std::vector<DeviceUse> device_uses;
  std::vector<DeviceShare> device_shares;
  std::vector<DriverComponent> driver_components;
  std::vector<Copies> copies;
  std::vector<CallEnd> call_ends;
  std::vector<OsCalls> os_calls;
  std::vector<SlowCall> slow_calls;
  std::vector<Scan> scans;
  std::vector<Holding> holdings;
  std::vector<HolderLink> holder_links;
  std::vector<Region> regions;
  std::vector<RegionBand> region_bands;
  std::vector<PeakCall> peak_calls;
  std::vector<FrameworkCache> framework_caches;

  static constexpr const char* kOwner = "process";
  static void tables(auto table) {
    table(&ProcessTables::marks);
    table(&ProcessTables::marked_levels);
    table(&ProcessTables::failures);
    table(&ProcessTables::residency);
    table(&ProcessTables::arrays);
    table(&ProcessTables::survey);
    table(&ProcessTables::breakdown);
    table(&ProcessTables::recent_growth);
    table(&ProcessTables::lifetimes);
    table(&ProcessTables::survivors);
    table(&ProcessTables::climbs);

    table(&ProcessTables::device_uses);
    table(&ProcessTables::device_shares);
    table(&ProcessTables::driver_components);
    table(&ProcessTables::copies);
    table(&ProcessTables::call_ends);
    table(&ProcessTables::os_calls);
    table(&ProcessTables::slow_calls);
    table(&ProcessTables::scans);
    table(&ProcessTables::holdings);
    table(&ProcessTables::holder_links);
    table(&ProcessTables::regions);
    table(&ProcessTables::region_bands);
    table(&ProcessTables::peak_calls);
    table(&ProcessTables::framework_caches);
  }
};

struct Pause {
  static constexpr const char* kTable = "pauses";
  Moment from_s{};
  Moment to_s{};
  bool operator==(const Pause&) const = default;
  void columns(auto column) {
    column("from_s", from_s);
    column("to_s", to_s);
  }
};

// Where a limit comes from. Those after `given` are found by the analyses, and never stored.
enum class LimitSource : std::uint8_t {
  unknown,
  node,
  cgroup,
  slurm,
  given,
  rlimit,
  rlimit_as,
  rlimit_data,
  max_map_count,
  dev_shm,
  device,
  communicators
};
inline constexpr std::array kLimitSourceNames{"",       "node",         "cgroup",      "slurm",         "given",
                                              "rlimit", "rlimit_as",    "rlimit_data", "max_map_count", "dev_shm",
                                              "device", "communicators"};
constexpr const auto& names_of(LimitSource /*any*/) { return kLimitSourceNames; }

// What bounds a rank's memory, as last read.
struct Limits {
  static constexpr const char* kTable = "limits";
  Bytes limit = 0;  // on all of the job's processes on the node
  LimitSource source{};
  std::optional<Bytes> used;           // by everyone under that limit, less what can be reclaimed
  std::optional<Bytes> page_cache;     // reclaimable, at the rank's peak
  std::optional<Bytes> address_limit;  // ulimit -v
  std::optional<std::int64_t> max_mappings;
  std::optional<Bytes> shm_size;
  std::optional<Bytes> shm_free;
  std::string oom_counter;  // cgroup or node; empty if the kernel has none
  Bytes helpers = 0;        // the PSS of the rank's agent
  bool operator==(const Limits&) const = default;
  void columns(auto column) {
    column("limit", limit, kBytes);
    column("source", source);
    column("used", used, kBytes);
    column("page_cache", page_cache, kBytes);
    column("address_limit", address_limit, kBytes);
    column("max_mappings", max_mappings);
    column("shm_size", shm_size, kBytes);
    column("shm_free", shm_free, kBytes);
    column("oom_counter", oom_counter);
    column("helpers", helpers, kBytes);
  }
};

// The limit with the least room, when a rank's agent last found its node in danger. The row goes once that has passed.
struct Danger {
  static constexpr const char* kTable = "dangers";
  Moment time_s{};
  Bytes limit = 0;
  LimitSource source{};
  Bytes used = 0;          // less what can be reclaimed
  Bytes room = 0;          // with the swap that is left
  double bytes_per_s = 0;  // at which the room shrank
  double stalled = 0;      // the part of the time in which all under that limit waited for memory
  bool operator==(const Danger&) const = default;
  void columns(auto column) {
    column("time_s", time_s);
    column("limit", limit, kBytes);
    column("source", source);
    column("used", used, kBytes);
    column("room", room, kBytes);
    column("bytes_per_s", bytes_per_s);
    column("stalled", stalled);
  }

  // Whether it is nearly full, thrashes in swap, or would be full within that time.
  [[nodiscard]] bool is_within(double horizon_s) const {
    return room < limit / 10 || (used > limit / 10 * 8 && stalled > 0.3) ||
           (used > limit / 4 && static_cast<double>(room) < bytes_per_s * horizon_s);
  }
  // Data that stops at such a moment has most likely been ended by the limit.
  [[nodiscard]] bool is_at_limit() const { return is_within(2); }
  // Others may have filled a wider group above the job's own, or the node.
  [[nodiscard]] bool is_reached_above(Bytes own_limit) const { return limit > own_limit && is_at_limit(); }
};

// A large process under the same limit, when the rank failed. It may be one of the job's.
struct Neighbour {
  static constexpr const char* kTable = "neighbours";
  std::int64_t pid = 0;
  std::string command;
  Bytes anonymous = 0;
  bool operator==(const Neighbour&) const = default;
  void columns(auto column) {
    column("pid", pid);
    column("command", command);
    column("anonymous", anonymous, kBytes);
  }
};

enum class EndCause : std::uint8_t { none, cancelled, time_limit };
inline constexpr std::array kEndCauseNames{"", "cancelled", "time_limit"};
constexpr const auto& names_of(EndCause /*any*/) { return kEndCauseNames; }

// The Slurm job that a rank ran in.
struct SlurmFacts {
  static constexpr const char* kTable = "slurm";
  std::string job_id;
  std::string nodes;               // the job's, as Slurm lists them
  std::optional<Bytes> requested;  // on the rank's node
  EndCause end_cause{};            // if Slurm is why the rank ended
  bool operator==(const SlurmFacts&) const = default;
  void columns(auto column) {
    column("job_id", job_id);
    column("nodes", nodes);
    column("requested", requested, kBytes);
    column("end_cause", end_cause);
  }
};

struct RankTables {
  std::vector<Pause> pauses;
  std::vector<Gap> gaps;
  std::vector<Limits> limits;   // at most one
  std::vector<Danger> dangers;  // at most one
  std::vector<Neighbour> neighbours;
  std::vector<SlurmFacts> slurm;  // at most one
  std::vector<Gauge> gauges;
  std::vector<GaugeSample> gauge_samples;
  std::vector<Owner> owners;
  std::vector<OwnerSample> owner_samples;
  // Of its node, for the time that its agent watched that.
  std::vector<NodeDevice> devices;
  std::vector<DeviceProcess> device_processes;
  std::vector<NodeProcess> node_processes;

  static constexpr const char* kOwner = "rank";
  static void tables(auto table) {
    table(&RankTables::pauses);
    table(&RankTables::limits);
    table(&RankTables::dangers);
    table(&RankTables::neighbours);
    table(&RankTables::slurm);
    table(&RankTables::gauges);
    table(&RankTables::gauge_samples);
    table(&RankTables::devices);
    table(&RankTables::device_processes);
    table(&RankTables::node_processes);
    table(&RankTables::gaps);
    table(&RankTables::owners);
    table(&RankTables::owner_samples);
  }
};

}  // namespace memtrace
