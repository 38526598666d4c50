// The output of Valgrind's Massif, for ms_print. It knows one process, so the chosen ranks are summed.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "aggregator/analysis/overview/resample.h"
#include "launcher/export/exports.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

constexpr std::size_t kSnapshots = 80;
constexpr std::size_t kDetailedEvery = 10;
constexpr Bytes kThresholdParts = 100;  // Massif's own default of 1%

class MassifWriter {
 public:
  MassifWriter(const Export& from, Sink& sink) : from_(from), sink_(sink), paths_(from.report.job) {}

  void write() {
    sink_.write(fmt::format("desc: memtrace, the sum of {}; the peak sums each process's own\ncmd: {}\ntime_unit: ms\n",
                            text::counted(std::ssize(from_.report.job.ranks), "rank"), command_text(from_.report.job)));
    const analysis::Grid grid{from_.report.overview.duration_s, kSnapshots};
    const double peak_s = std::clamp(time_of_peak(), 0.0, grid.duration_s);
    bool is_past_peak = false;
    for (std::size_t index = 0; index < kSnapshots; ++index) {
      snapshot(grid.edge_s(index), levels_at(grid.edge_s(index)), index % kDetailedEvery == 9 ? "detailed" : "empty");
      if (is_past_peak || (peak_s >= grid.edge_s(index + 1) && index + 1 < kSnapshots)) continue;
      snapshot(peak_s, sum_by_stack(from_, &Usage::at_peak), "peak");
      is_past_peak = true;
    }
    snapshot(grid.duration_s, sum_by_stack(from_, &Usage::live), "detailed");
  }

 private:
  struct Held {
    const std::vector<analysis::CallPaths::Line>* path;
    Bytes bytes;
  };
  struct Branch {
    Bytes bytes = 0;
    std::vector<Held> held;
    std::string label;
  };

  [[nodiscard]] double time_of_peak() const {
    Peak highest;
    for (const auto& [number, rank] : from_.report.job.ranks) {
      for (const auto& [id, process] : rank.shown().processes) {
        for (std::size_t kind = 0; kind < kMemoryKinds; ++kind) {
          const Peak& peak = process.facts.peaks[kind];
          if (from_.kinds.has(static_cast<MemoryKind>(kind))) highest.raise(peak.bytes, peak.at_s);
        }
      }
    }
    return highest.at_s;
  }

  [[nodiscard]] std::map<FrameId, Bytes> levels_at(double time_s) const {
    std::map<FrameId, Bytes> levels;
    for (const auto& [number, rank] : from_.report.job.ranks) {
      for (const auto& [id, process] : rank.shown().processes) {
        for (const auto& [key, history] : process.series) {
          if (analysis::is_part_of_total(key.subject) && from_.takes(key.stack, key.kind))
            levels[key.stack] += analysis::level_at(rank, process, history, time_s);
        }
      }
    }
    return levels;
  }

  void snapshot(double time_s, const std::map<FrameId, Bytes>& levels, std::string_view tree) {
    Branch root{0, {}, "(heap allocation functions) malloc/new/new[], --alloc-fns, etc."};
    for (const auto& [stack, bytes] : levels) {
      root.bytes += bytes;
      if (tree != "empty" && bytes > 0) root.held.push_back({&paths_.of(stack), bytes});
    }
    sink_.write(
        fmt::format("#-----------\nsnapshot={}\n#-----------\ntime={}\nmem_heap_B={}\nmem_heap_extra_B=0\n"
                    "mem_stacks_B=0\nheap_tree={}\n",
                    snapshots_++, std::llround(time_s * 1000), root.bytes, tree));
    if (tree != "empty") write_branch(root, 0, root.bytes / kThresholdParts);
  }

  // A branch's children are its callers.
  void write_branch(const Branch& branch, std::size_t depth, Bytes threshold) {
    std::map<analysis::CallPaths::Line, Branch> callers;
    for (const Held& held : branch.held) {
      if (depth == held.path->size()) continue;
      Branch& caller = callers[(*held.path)[depth]];
      caller.bytes += held.bytes;
      caller.held.push_back(held);
    }
    std::vector<Branch> children;
    Branch small;
    for (auto& [line, caller] : callers) {
      const analysis::NamedFrame& frame = paths_.lines()[line];
      if (caller.bytes < threshold) {
        small.bytes += caller.bytes;
        continue;
      }
      caller.label = fmt::format("0x{:X}: {}", frame.offset, line_label(frame));
      std::ranges::replace(caller.label, '#', '_');  // ms_print takes it to begin a comment
      children.push_back(std::move(caller));
    }
    std::ranges::stable_sort(children, std::greater(), &Branch::bytes);
    if (const auto places = std::ssize(callers) - std::ssize(children); places > 0) {
      small.label =
          fmt::format("in {} {} below massif's threshold (1.00%)", places, places == 1 ? "place," : "places, all");
      children.push_back(std::move(small));
    }
    sink_.write(fmt::format("{:{}}n{}: {} {}\n", "", depth, children.size(), branch.bytes, branch.label));
    for (const Branch& child : children) write_branch(child, depth + 1, threshold);
  }

  const Export& from_;
  Sink& sink_;
  analysis::CallPaths paths_;
  int snapshots_ = 0;
};

}  // namespace

void write_massif(const Export& from, Sink& sink) { MassifWriter(from, sink).write(); }

}  // namespace memtrace::cli
