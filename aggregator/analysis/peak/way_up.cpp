#include "aggregator/analysis/peak/way_up.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "aggregator/analysis/peak/resident_sites.h"

namespace memtrace::analysis {
namespace {

constexpr std::size_t kSitesOfStep = 3;
// A smaller rise of the resident memory is no sign that pages came late.
constexpr Bytes kLateOneIn = 10;

const PeakCall* call_for(const Process& process, MemoryKind kind) {
  const auto call = std::ranges::find(process.tables.peak_calls, kind, &PeakCall::kind);
  return call == process.tables.peak_calls.end() ? nullptr : &*call;
}

const PeakCall* call_for_largest_host_kind(const Process& process) {
  std::array<Bytes, kMemoryKinds> resident{};
  for (const Usage& usage : process.usage) resident[index_of(usage.kind)] += resident_of(process, usage, usage.at_peak);
  const PeakCall* largest = nullptr;
  for (const PeakCall& call : process.tables.peak_calls) {
    if (is_on_device(call.kind) || is_inside_another(call.kind)) continue;
    if (largest == nullptr || resident[index_of(call.kind)] > resident[index_of(largest->kind)]) largest = &call;
  }
  return largest;
}

// Arrays that are allocated at the start take memory only where they are first written.
void follow_late_pages(WayUp& way) {
  const auto found = way.process->series.find({Subject::rss});
  if (way.process->tables.regions.empty() || found == way.process->series.end() || found->second.samples.empty())
    return;
  const History& rss = found->second;
  const Bytes peak = std::ranges::max(rss.samples, {}, &Sample::max).max;
  const double reached_s = std::ranges::find_if(rss.samples, [peak](const Sample& sample) {
                             return sample.max >= peak - peak / kLateOneIn;
                           })->time_s;
  // The reading before it saw less, and lies within the bucket before it, unless it was late.
  const double from_s = reached_s - 2 * rss.step_s;
  if (from_s <= way.call->time_s || was_open_between(*way.process, way.region, from_s, reached_s + rss.step_s)) return;
  RegionPath touched_in = region_open_at(*way.process, reached_s);
  if (touched_in != way.region) way.asked_in = std::exchange(way.region, std::move(touched_in));
}

// Outermost first.
std::vector<NamedFrame> path_of(const Job& job, FrameId stack, const Place* site = nullptr) {
  NamedStack named = name_stack(job, stack);
  std::vector<NamedFrame>& frames = named.frames;
  if (site != nullptr) {
    const auto at = std::ranges::find_if(frames, [&](const NamedFrame& frame) { return site->is_at(frame); });
    if (at != frames.end()) frames.erase(frames.begin(), at);
  }
  prefer_python_frames(frames);
  std::ranges::reverse(frames);
  return std::move(frames);
}

// How many of the path's calls the other was made inside.
std::size_t calls_shared(const std::vector<NamedFrame>& path, const std::vector<NamedFrame>& other) {
  const auto [ours, theirs] = std::ranges::mismatch(path, other, std::mem_fn(&NamedFrame::is_same_line));
  const bool is_same_function = ours != path.end() && theirs != other.end() && !ours->function.empty() &&
                                ours->function == theirs->function && ours->module_path == theirs->module_path;
  return ours - path.begin() + (is_same_function ? 1 : 0);
}

}  // namespace

std::optional<WayUp> host_peak_of(const Job& job, int rank) {
  const Process* largest = &job.ranks.at(rank).main();
  for (const auto& [id, process] : job.ranks.at(rank).processes) {
    if (process.facts.at_tree_peak > largest->facts.at_tree_peak && !process.tables.peak_calls.empty())
      largest = &process;
  }
  const PeakCall* call = call_for_largest_host_kind(*largest);
  if (call == nullptr) return std::nullopt;
  WayUp way{rank, largest, call, region_of(job, call->stack)};
  follow_late_pages(way);
  return way;
}

std::optional<WayUp> device_peak_of(const Job& job, const Sites& sites) {
  std::optional<WayUp> way;
  Bytes most = 0;
  for (const auto& [number, rank] : job.ranks) {
    for (const auto& [id, process] : rank.processes) {
      const PeakCall* call = call_for(process, MemoryKind::pool);
      const auto site = call == nullptr ? std::nullopt : sites.id_of(call->stack, call->kind);
      if (!site || !sites[*site].named.is_on_device()) call = call_for(process, MemoryKind::device);
      if (call == nullptr || process.facts.peaks[index_of(call->kind)].bytes <= most) continue;
      most = process.facts.peaks[index_of(call->kind)].bytes;
      way = WayUp{number, &process, call, region_of(job, call->stack)};
    }
  }
  return way;
}

void add_steps(const Job& job, const Sites& sites, WayUp& way) {
  const Site site = sites.site_of(way.call->stack, way.call->kind);
  const std::vector<NamedFrame> path = path_of(job, way.call->stack, &site);
  std::vector<std::map<std::size_t, Bytes>> held(path.size() + 1);
  for (const Usage& usage : way.process->usage) {
    const auto id =
        usage.kind != way.call->kind || usage.at_peak == 0 ? std::nullopt : sites.id_of(usage.stack, usage.kind);
    if (id) held[calls_shared(path, path_of(job, usage.stack))][*id] += usage.at_peak;
  }
  for (std::size_t depth = 0; depth < held.size(); ++depth) {
    WayUp::Step& step = depth == 0 ? way.elsewhere : way.steps.emplace_back(WayUp::Step{path[depth - 1]});
    for (const auto& [id, bytes] : held[depth]) step.bytes += bytes;
    step.sites = largest_shares(held[depth], kSitesOfStep);
  }
}

}  // namespace memtrace::analysis
