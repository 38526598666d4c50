#include "aggregator/analysis/leaks/timeline.h"

#include <algorithm>

#include "aggregator/analysis/leaks/holders.h"

namespace memtrace::analysis {

Timeline::Timeline(const Rank& rank, const Process& process, double until_s) {
  using layout::MpiMoment;
  double from_s = process.facts.start_s;
  double to_s = std::min<double>(
      {process.facts.end_s, rank.facts.history_end_s.value_or(until_s), until_s, exit_scan_s(rank, process)});
  if (&process == &rank.main()) {
    // A program that does most of its work outside MPI is judged whole.
    const double running_s = std::max<double>(from_s, rank.facts.mpi_at(MpiMoment::init_returned).value_or(from_s));
    const double finalizing_s = std::min<double>(to_s, rank.facts.mpi_at(MpiMoment::finalize_called).value_or(to_s));
    if (finalizing_s - running_s > (to_s - from_s) / 4) std::tie(from_s, to_s) = std::pair(running_s, finalizing_s);
  }
  for (const Pause& pause : rank.tables.pauses) {
    if (pause.from_s > from_s && from_s < to_s) spans_.push_back({from_s, std::min<double>(pause.from_s, to_s)});
    from_s = std::max<double>(from_s, pause.to_s);
    follows_a_pause_ = follows_a_pause_ || pause.to_s < to_s;
  }
  if (to_s > from_s) spans_.push_back({from_s, to_s});
  spans_ = without_scans(std::move(spans_), process.tables.scans);
  divide();
}

Timeline Timeline::since(double time_s) const {
  Timeline part = *this;
  std::erase_if(part.spans_, [&](const Pause& span) { return span.to_s <= time_s; });
  if (!part.spans_.empty()) part.spans_.front().from_s = std::max<double>(part.spans_.front().from_s, time_s);
  part.divide();
  return part;
}

void Timeline::divide() {
  length_s_ = 0;
  edges_s_.clear();
  for (const Pause& span : spans_) length_s_ += span.to_s - span.from_s;
  if (spans_.empty()) return;

  auto span = spans_.begin();
  double before_span_s = 0;
  for (std::size_t edge = 0; edge <= kCells; ++edge) {
    const double judged_s = cell_s() * static_cast<double>(edge);
    for (; span + 1 != spans_.end() && judged_s > before_span_s + span->to_s - span->from_s; ++span) {
      before_span_s += span->to_s - span->from_s;
    }
    edges_s_.push_back(span->from_s + judged_s - before_span_s);
  }
}

Curve Timeline::curve_of(const History& history) const {
  Curve curve(kCells);
  auto next = history.samples.begin();
  Bytes held = 0;
  for (std::size_t cell = 0; cell < kCells; ++cell) {
    for (; next != history.samples.end() && next->time_s <= edges_s_[cell]; ++next) held = next->min;
    Bytes least = held;
    for (; next != history.samples.end() && next->time_s < edges_s_[cell + 1]; ++next)
      least = std::min(least, held = next->min);
    curve[cell] = static_cast<double>(least);
  }
  return curve;
}

std::size_t Timeline::cell_at(double time_s) const {
  return static_cast<std::size_t>(std::upper_bound(edges_s_.begin() + 1, edges_s_.end() - 1, time_s) -
                                  edges_s_.begin()) -
         1;
}

Grounds Timeline::grounds_of(const Growth& growth, const Curve& curve) const {
  // The tests leave out the start, so it is followed back for as long as it rose.
  std::size_t first = growth.first;
  const double pace = growth.per_s * cell_s();
  for (std::size_t cell = first; cell-- > 0;) {
    const double expected = pace * static_cast<double>(growth.first - cell);
    const double risen = curve[growth.first] - curve[cell];
    if (curve[cell] < curve[first] && risen >= expected / 2 && risen <= 2 * expected + growth.rise / 8) first = cell;
  }
  return {.basis = growth.basis,
          .since_s = edges_s_[first],
          .until_s = edges_s_[growth.last + 1],
          .steps = static_cast<int>(growth.bursts)};
}

double rise_since(const History& history, double time_s) {
  Bytes then = 0;
  Bytes greatest = 0;
  for (const Sample& sample : history.samples) {
    if (sample.time_s <= time_s) then = sample.min;
    greatest = sample.time_s <= time_s ? sample.max : std::max(greatest, sample.max);
  }
  return static_cast<double>(greatest - then);
}

}  // namespace memtrace::analysis
