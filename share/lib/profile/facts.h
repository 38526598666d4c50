// What is known of a job, a rank, a process and a stack. Agents fill these in; the job file stores them.
// Enumerations are stored by name and sent by value: append only.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "share/lib/profile/tables.h"

namespace memtrace {

// One stack's use of one kind of memory in one process. Variances are 0 where nothing was sampled.
struct Usage {
  FrameId stack = kRootFrame;
  MemoryKind kind = MemoryKind::heap;
  double allocations = 0;
  double live_blocks = 0;
  Bytes allocated = 0;
  Bytes live = 0;
  Bytes at_peak = 0;
  double allocations_variance = 0;
  double allocated_variance = 0;
  double live_variance = 0;
  double at_peak_variance = 0;
  bool operator==(const Usage&) const = default;
};

// What an MPI object weighs, where it is ranked among bytes.
constexpr Bytes kBytesPerObject = 2048;

// What a series measures. Of one kind of memory, the `stack`, `caller` and `other` series add up to the `total`.
enum class Subject : std::uint8_t { rss, pss, swap, virtual_size, tree_pss, total, stack, caller, other, anonymous };
inline constexpr std::array kSubjectNames{"rss",   "pss",   "swap",   "virtual", "tree_pss",
                                          "total", "stack", "caller", "other",   "anonymous"};
constexpr const auto& names_of(Subject /*any*/) { return kSubjectNames; }

struct SeriesKey {
  Subject subject = Subject::rss;
  MemoryKind kind = MemoryKind::heap;  // for `total`, `stack`, `caller` and `other`
  FrameId stack = kRootFrame;          // for `stack` and `caller`
  auto operator<=>(const SeriesKey&) const = default;
};

enum class EndKind : std::uint8_t { running, exit, signal, oom, detached, lost, exec };
inline constexpr std::array kEndKindNames{"running", "exit", "signal", "oom", "detached", "lost", "exec"};
constexpr const auto& names_of(EndKind /*any*/) { return kEndKindNames; }

struct End {
  EndKind kind = EndKind::running;
  std::optional<std::int64_t> code;  // the status or the signal
  bool operator==(const End&) const = default;
};

struct Peak {
  Bytes bytes = 0;
  Moment at_s{};
  bool operator==(const Peak&) const = default;

  void raise(Bytes candidate, double time_s) {
    if (candidate > bytes) *this = {candidate, time_s};
  }

  void columns(auto column, const char* name = "bytes", const char* time_name = "time_s") {
    column(name, bytes, kBytes);
    column(time_name, at_s, IsSet{bytes != 0});
  }
};

struct ProcessFacts {
  std::int64_t pid = 0;
  std::int64_t parent_pid = 0;
  std::string command;
  std::int64_t count = 1;  // above 1, it sums short-lived processes, and its peaks are those of the largest
  Moment start_s{};
  Moment end_s{};  // when it was last seen
  End end;
  std::optional<Bytes> peak_rss;
  std::optional<Bytes> peak_pss;
  std::optional<Bytes> peak_swap;
  std::optional<Bytes> peak_virtual;
  bool has_ledger = false;
  std::array<Peak, kMemoryKinds> peaks;  // a table of their own
  std::int64_t largest_interval = 0;     // 0 if every block was recorded
  std::int64_t sampled_frees = 0;
  Bytes own_bytes = 0;
  Duration own_cpu_s{};
  Bytes at_tree_peak = 0;  // its PSS when its rank's tree was largest
  Bytes baseline = 0;      // the anonymous memory that it had before an attach
  std::int64_t failures = 0;
  bool operator==(const ProcessFacts&) const = default;
  void columns(auto column) {
    column("pid", pid, Sum::first);
    column("parent_pid", parent_pid, Sum::first);
    column("command", command, Sum::first);
    column("count", count, Sum::add);
    column("start_s", start_s, Sum::least);
    column("end_s", end_s, Sum::most);
    column("end_kind", end.kind, Sum::first);
    column("end_code", end.code, Sum::if_equal);
    column("peak_rss", peak_rss, kBytes, Sum::most);
    column("peak_pss", peak_pss, kBytes, Sum::most);
    column("peak_swap", peak_swap, kBytes, Sum::most);
    column("peak_virtual", peak_virtual, kBytes, Sum::most);
    column("has_ledger", has_ledger, Sum::most);
    column("largest_interval", largest_interval, kBytes, Sum::most);
    column("sampled_frees", sampled_frees, Sum::add);
    column("own_bytes", own_bytes, kBytes, Sum::most);
    column("own_cpu_s", own_cpu_s, Sum::add);
    column("at_tree_peak", at_tree_peak, kBytes, Sum::add);
    column("baseline", baseline, kBytes, Sum::first);
    column("failures", failures, Sum::add);
  }
};

inline constexpr std::array kMpiMomentNames{"mpi_init_called_s", "mpi_init_returned_s", "mpi_finalize_called_s",
                                            "mpi_finalize_returned_s"};

struct RankFacts {
  ProcessId main_process{};  // which a job file numbers anew
  Moment start_s{};
  Moment end_s{};  // when it was last seen
  End end;
  Peak tree_pss;
  Peak tree_rss;  // the sum of its processes' RSS, which counts shared pages again for each
  Peak node_pss;  // the largest sum over the node's ranks that this rank's agent saw
  std::array<std::optional<Moment>, layout::kMpiMoments> mpi_s;
  std::optional<std::int64_t> max_communicators;  // that its MPI allows
  bool own_is_apart = false;                      // its peaks leave out what memtrace holds
  std::optional<Moment> warned_s;                 // when its agent foresaw that it would reach a limit
  bool nears_limit = false;                       // and that still holds
  std::optional<Moment> history_end_s;            // if its last figures were rescued: where its stacks' series stop
  std::optional<Bytes> recovered;                 // if its ledgers were read after its agent died: what they added
  std::int64_t likeness = 0;                      // in a large job: the same for ranks that are alike
  std::optional<std::int64_t> outlined_pid;       // of its main process, if only its outline is stored
  std::vector<std::string> warnings;              // a table of their own

  void columns(auto column) {
    column("start_s", start_s);
    column("end_s", end_s);
    column("end_kind", end.kind);
    column("end_code", end.code);
    tree_pss.columns(column, "peak_tree_pss", "peak_tree_pss_s");
    tree_rss.columns(column, "peak_tree_rss", "peak_tree_rss_s");
    node_pss.columns(column, "peak_node_pss", "peak_node_pss_s");
    for (std::size_t moment = 0; moment < mpi_s.size(); ++moment) column(kMpiMomentNames[moment], mpi_s[moment]);
    column("max_communicators", max_communicators, Since{2});
    column("own_is_apart", own_is_apart, Since{2});
    column("warned_s", warned_s, Since{2});
    column("nears_limit", nears_limit, Since{2});
    column("history_end_s", history_end_s, Since{2});
    column("recovered", recovered, kBytes, Since{2});
    column("likeness", likeness, Since{2});
    column("outlined_pid", outlined_pid, Since{2});
  }

  [[nodiscard]] const std::optional<Moment>& mpi_at(layout::MpiMoment moment) const {
    return mpi_s[static_cast<std::size_t>(moment)];
  }

  // Whether a launcher would end the job over it.
  [[nodiscard]] bool failed() const {
    if (end.kind != EndKind::exit) return end.kind == EndKind::signal || end.kind == EndKind::oom;
    return end.code != 0 || (mpi_at(layout::MpiMoment::init_returned) && !mpi_at(layout::MpiMoment::finalize_called));
  }
};

// A collection in the mode `system` has no program.
enum class Mode : std::uint8_t { unknown, run, preload, attach, system };
inline constexpr std::array kModeNames{"", "run", "preload", "attach", "system"};
constexpr const auto& names_of(Mode /*any*/) { return kModeNames; }

struct JobFacts {
  std::string key;  // unique to one run
  std::string id;   // as its launcher or scheduler calls it
  std::int64_t size = 1;
  Mode mode{};
  std::string sampling;
  std::string version;
  std::string directory;
  double started_unix_s = 0;
  std::vector<std::string> command;
  std::vector<int> chosen;  // the ranks to profile; empty for all
  std::map<std::string, std::string> tags;
  std::map<std::string, std::string> environment;
};

// Empty strings and line 0 are unknown.
struct Symbol {
  std::string function;
  std::string file;
  std::int64_t line = 0;
  bool operator==(const Symbol&) const = default;
};

}  // namespace memtrace
