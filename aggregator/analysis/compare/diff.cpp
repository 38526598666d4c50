#include "aggregator/analysis/compare/diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "aggregator/analysis/leaks/process_growth.h"
#include "aggregator/analysis/peak/resident_sites.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/user_error.h"

namespace memtrace::analysis {
namespace {

// Without a `process`, all of it counts as touched.
void add(Side& side, const Sites& sites, const Usage& usage, const Process* process = nullptr,
         const MomentDoubt& doubt = {}) {
  const auto id = sites.id_of(usage.stack, usage.kind);
  if (!id) return;
  Holding& holding = side[name_of(sites[*id])];
  holding.has_arrays |= holding.site != nullptr && holding.site->array != sites[*id].array;
  if (holding.site == nullptr || &sites[*id] < holding.site) holding.site = &sites[*id];  // the largest
  holding.usage.add(usage, doubt);
  if (process == nullptr) return;
  holding.untouched.at_peak += usage.at_peak - resident_of(*process, usage, usage.at_peak);
  holding.untouched.live += usage.live - resident_of(*process, usage, usage.live);
  for (const Residency& blocks : process->tables.residency) holding.was_looked_up |= key_of(blocks) == key_of(usage);
}

// Each of a process's marks by the name that a user gives it, with its index.
std::map<std::string, std::int64_t> marks_of(const Process& process) {
  std::map<std::string, std::int64_t> marks;
  std::map<std::string_view, int> times;
  for (std::int64_t index = 0; index < std::ssize(process.tables.marks); ++index) {
    const std::string& name = process.tables.marks[index].name;
    marks.try_emplace(name, index);
    marks.try_emplace(fmt::format("{}#{}", name, ++times[name]), index);
  }
  marks.try_emplace("start", -1);
  marks.try_emplace("end", INT64_MAX);
  return marks;
}

double time_of(const Process& process, std::int64_t mark) {
  if (mark < 0) return -INFINITY;
  return mark == INT64_MAX ? Moment(INFINITY) : process.tables.marks[mark].time_s;
}

void add_levels(const Process& process, std::int64_t mark, const Sites& sites, Side& side) {
  std::map<UsageKey, Usage> levels;
  const auto set = [&](FrameId stack, MemoryKind kind, Bytes live, double variance) {
    levels[{stack, kind}] = {.stack = stack,
                             .kind = kind,
                             .live = live,
                             .at_peak = live,
                             .live_variance = variance,
                             .at_peak_variance = variance};
  };
  for (const MarkedLevel& level : process.tables.marked_levels) {
    if (level.mark <= mark) set(level.stack, level.kind, level.live, level.live_variance);
  }
  for (const Usage& usage : process.usage) {
    if (mark == INT64_MAX) set(usage.stack, usage.kind, usage.live, usage.live_variance);
  }
  for (const auto& [key, usage] : levels) add(side, sites, usage);
}

bool has_risen(const Estimate& before, const Estimate& after, Bytes floor) {
  const double error = std::hypot(static_cast<double>(before.error), static_cast<double>(after.error));
  return static_cast<double>(after.value - before.value - std::max(floor, before.value / 20)) > error;
}

// MPI's own buffers differ from run to run, and a pool's blocks lie in other memory.
bool counts_in_total(const Site& site) {
  return site.is_in_bytes() && !site.is_inside_other && site.component != kMpiComponent;
}

Holding total_of(const Side& side, bool (*counts)(const Site&)) {
  Holding total;
  for (const auto& [name, holding] : side) {
    if (!counts(*holding.site)) continue;
    total.usage.add(holding.usage);
    total.untouched.at_peak += holding.untouched.at_peak;
    total.untouched.live += holding.untouched.live;
  }
  return total;
}

Estimate less(Estimate estimate, Bytes untouched) {
  estimate.value = std::max<Bytes>(0, estimate.value - untouched);
  return estimate;
}
Estimate touched_at_peak(const Holding& holding) { return less(holding.usage.at_peak(), holding.untouched.at_peak); }
Estimate touched_live(const Holding& holding) { return less(holding.usage.live(), holding.untouched.live); }

// A brief block may be met by a reading in one run and missed in the other, which is no change in the program.
Side with_readings_of(Side side, const Side& other) {
  for (auto& [name, holding] : side) {
    const auto read = other.find(name);
    if (holding.was_looked_up || read == other.end() || !read->second.was_looked_up) continue;
    const Untouched& seen = read->second.untouched;
    holding.untouched = {std::max(holding.untouched.at_peak, std::min(seen.at_peak, holding.usage.at_peak().value)),
                         std::max(holding.untouched.live, std::min(seen.live, holding.usage.live().value))};
  }
  return side;
}

}  // namespace

Side side_of_ranks(const Job& job, const Sites& sites, const std::vector<int>& ranks) {
  Side side;
  for (const auto& [number, rank] : job.ranks) {
    if (!ranks.empty() && !std::ranges::binary_search(ranks, number)) continue;
    const auto times = static_cast<double>(ranks.empty() ? rank.stands_for : 1);
    for (const auto& [id, process] : (ranks.empty() ? rank : rank.shown()).processes) {
      const PeakMoment moment(process);
      for (const Usage& usage : process.usage)
        add(side, sites, for_ranks(usage, times), &process, moment.doubt_of(usage));
    }
  }
  auto builds = builds_by_path(job);
  for (auto& [name, holding] : side) holding.build = builds[holding.site->at.module_path];
  return side;
}

MarkedSides sides_at_marks(const Job& job, const Sites& sites, std::string_view marks) {
  std::set<std::string> known;
  for (const auto& [number, rank] : job.ranks) {
    for (const auto& [id, process] : rank.processes) {
      for (const auto& [name, index] : marks_of(process)) known.insert(name);
    }
  }
  // A name may have a colon in it.
  std::size_t colon = marks.find(':');
  if (colon == std::string_view::npos)
    throw UserError(fmt::format("--marks: '{}' is not two marks", text::printable(marks)), "write them like A:B");
  const auto names_at = [&](std::size_t at) {
    return std::array{std::string(text::trimmed(marks.substr(0, at))),
                      std::string(text::trimmed(marks.substr(at + 1)))};
  };
  for (std::size_t other = colon; other != std::string_view::npos; other = marks.find(':', other + 1)) {
    if (known.contains(names_at(other)[0]) && known.contains(names_at(other)[1])) colon = other;
  }
  const std::array names = names_at(colon);
  for (const std::string& name : names) {
    if (known.contains(name)) continue;
    std::erase_if(known, [](const std::string& each) { return each.ends_with("#1"); });
    throw UserError(fmt::format("--marks: the job has no mark '{}'", text::printable(name)),
                    "choose from " + text::printable(fmt::format("{}", fmt::join(known, ", ")), 600));
  }

  MarkedSides sides;
  for (const auto& [number, rank] : job.ranks) {
    for (const auto& [id, process] : rank.shown().processes) {
      const auto own = marks_of(process);
      if (!own.contains(names[0]) || !own.contains(names[1])) continue;
      const auto [from_s, to_s] = std::minmax({time_of(process, own.at(names[0])), time_of(process, own.at(names[1]))});
      Stretch& stretch = sides.stretches.try_emplace(number, Stretch{from_s, to_s}).first->second;
      stretch = {std::min(stretch.from_s, from_s), std::max(stretch.to_s, to_s)};
      add_levels(process, own.at(names[0]), sites, sides.before);
      add_levels(process, own.at(names[1]), sites, sides.after);
    }
  }
  if (sides.stretches.empty())
    throw UserError(fmt::format("--marks: no process made both of {}", text::printable(marks)),
                    "compare two marks of one rank");
  return sides;
}

Site Change::place() const {
  Site place = *site;
  if (has_arrays) place.array = {};
  return place;
}

double explained_by_ranks(const Job& first, const Job& second) {
  if (first.facts.size == second.facts.size || first.ranks.empty()) return 1;
  const double ratio = static_cast<double>(second.facts.size) / static_cast<double>(first.facts.size);
  return std::max(ratio, 1 / ratio) * static_cast<double>(second.ranks.size()) /
         static_cast<double>(first.ranks.size());
}

Diff compare(const Side& first, const Side& second, Bytes threshold, double explained) {
  const auto expected = [explained](const Estimate& was) {
    const auto times = [=](Bytes bytes) {
      return std::llround(std::min(static_cast<double>(bytes) * explained, 0x1p62));
    };
    return Estimate{times(was.value), times(was.error)};
  };
  const Side before = with_readings_of(first, second);
  const Side after = with_readings_of(second, first);
  const Holding total_before = total_of(before, counts_in_total);
  const Holding total_after = total_of(after, counts_in_total);
  const auto total_rises = [&](Estimate (*figure)(const Holding&)) {
    const Estimate a = expected(figure(total_before));
    const Estimate b = figure(total_after);
    return b.value - a.value > threshold + std::max(a.error, b.error);
  };
  const auto is_object = [](const Site& site) { return !site.is_in_bytes(); };
  const auto least_objects = static_cast<Bytes>(LeakCriteria::kLeastObjects);
  const bool more_objects = has_risen(expected(total_of(before, is_object).usage.live()),
                                      total_of(after, is_object).usage.live(), least_objects);

  Side both = after;
  both.insert(before.begin(), before.end());
  Diff diff{.before = total_before.usage.at_peak(),
            .after = total_after.usage.at_peak(),
            .resident_before = touched_at_peak(total_before).value,
            .resident_after = touched_at_peak(total_after).value,
            .changes = {}};
  for (const auto& [name, holding] : both) {
    const Holding a = before.contains(name) ? before.at(name) : Holding();
    const Holding b = after.contains(name) ? after.at(name) : Holding();
    Change change{holding.site,   after.contains(name), a.usage.at_peak(),        b.usage.at_peak(),
                  a.usage.live(), b.usage.live(),       touched_at_peak(a).value, touched_at_peak(b).value};
    if (change.before.value == change.after.value && change.live_before.value == change.live_after.value &&
        std::abs(change.resident_after - change.resident_before) <= threshold)
      continue;
    change.has_arrays = a.has_arrays || b.has_arrays;
    if (is_object(*holding.site)) {
      change.regression = more_objects && has_risen(expected(change.live_before), change.live_after, least_objects);
    } else if (counts_in_total(*holding.site) || !holding.site->named.empty()) {
      for (const auto figure : {touched_at_peak, touched_live})
        change.regression |= total_rises(figure) && has_risen(expected(figure(a)), figure(b), threshold);
    }
    diff.regression |= change.regression;
    diff.changes.push_back(change);
  }
  // Many small rises add up too.
  diff.regression |= has_risen(expected(touched_at_peak(total_before)), touched_at_peak(total_after), threshold);
  std::ranges::stable_sort(diff.changes, std::greater(), [](const Change& change) {
    // At the end as large a part is taken to be untouched as at the peak.
    const double touched = static_cast<double>(std::max(change.resident_before, change.resident_after) + 1) /
                           static_cast<double>(std::max(change.before.value, change.after.value) + 1);
    const auto at_end = static_cast<double>(std::abs(change.live_after.value - change.live_before.value));
    return std::pair(change.regression, std::max(std::abs(change.resident_after - change.resident_before),
                                                 static_cast<Bytes>(at_end * touched)));
  });
  return diff;
}

}  // namespace memtrace::analysis
