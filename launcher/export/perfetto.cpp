// A trace with a group of tracks for each rank, each device and each node.
#include <fmt/core.h>

#include "aggregator/analysis/leaks/owner_curves.h"
#include "launcher/export/trace.h"
#include "launcher/views/holders_view.h"
#include "launcher/views/phrases.h"
#include "launcher/views/regions_view.h"
#include "share/lib/profile/gauge_names.h"

namespace memtrace::cli {
namespace {

// Each has a track, since bands that join several calls do not nest.
void trace_regions(Trace& trace, const Process& process, const std::string& prefix) {
  std::vector<std::int64_t> tracks(process.tables.regions.size());
  for (const RegionBand& band : process.tables.region_bands) {
    const Region* region = analysis::region_of(process, band);
    if (region == nullptr) continue;
    const analysis::RegionPath path = analysis::path_of(*region);
    std::int64_t& track = tracks[band.region];
    if (track == 0) track = trace.add_track(prefix + "region " + region_phrase(path));
    trace.span(path.back(), band.from_s, band.to_s - band.from_s, track,
               fmt::format(R"("event":"region","calls":{})", band.calls));
  }
}

void trace_process(Trace& trace, const Process& process, const std::string& prefix) {
  for (const auto& [key, history] : process.series) {
    if (analysis::is_part_of_total(key.subject)) continue;
    const bool is_total = key.subject == Subject::total;
    const char* name = is_total ? kMemoryKindNames[index_of(key.kind)] : kSubjectNames[static_cast<int>(key.subject)];
    trace.counters(prefix + name, is_total && counts_objects(key.kind) ? "objects" : "bytes", history,
                   process.facts.end_s);
  }
  trace_regions(trace, process, prefix);
  for (const Mark& mark : process.tables.marks) trace.instant(mark.name, mark.time_s, R"("event":"mark")");
  for (const SlowCall& call : process.tables.slow_calls) trace.span(call.call, call.time_s, call.seconds, call.thread);
  for (const Failure& failure : process.tables.failures) {
    trace.instant(failure.call + " failed", failure.time_s,
                  fmt::format(R"("event":"failure","bytes":{:.0f})", failure.size));
  }
}

void trace_phases(Trace& trace, const Rank& rank) {
  using enum layout::MpiMoment;
  const RankFacts& facts = rank.facts;
  const auto phase = [&](const char* name, layout::MpiMoment called, layout::MpiMoment returned) {
    if (const auto from_s = facts.mpi_at(called))
      trace.span(name, *from_s, facts.mpi_at(returned).value_or(facts.end_s) - *from_s, 0);
  };
  phase("MPI_Init", init_called, init_returned);
  phase("MPI_Finalize", finalize_called, finalize_returned);
  // Not as spans, which must nest.
  for (const Pause& pause : rank.tables.pauses) {
    trace.instant("paused", pause.from_s, R"("event":"pause")");
    if (pause.to_s < facts.end_s) trace.instant("resumed", pause.to_s, R"("event":"resume")");
  }
  if (facts.end.kind != EndKind::running) trace.instant(end_phrase(facts.end), facts.end_s, R"("event":"end")");
}

// Each leak and each gap has a track, since they do not nest.
void trace_findings(Trace& trace, const Report& report, const std::vector<analysis::JobGap>& gaps, int number,
                    const Rank& rank) {
  for (const analysis::Leak& leak : report.leaks.found) {
    const auto place = std::ranges::lower_bound(leak.ranks, number);
    if (place == leak.ranks.end() || *place != number) continue;
    const analysis::Site* site = report.site_of(leak);
    const std::string name =
        site == nullptr ? owner_phrase(leak.owner.value_or(analysis::NamedOwner())) : line_label(site->at);
    trace.span(name, leak.grounds.since_s, leak.grounds.until_s - leak.grounds.since_s, trace.add_track("leak " + name),
               fmt::format(R"("event":"leak","bytes_per_s":{:.0f},"evidence":{},"state":{})",
                           leak.rates[place - leak.ranks.begin()], json_string(evidence_phrase(leak.grounds)),
                           json_string(holder_phrase(leak.holders))));
  }
  for (const analysis::JobGap& gap : gaps) {
    if (!std::ranges::binary_search(gap.ranks, number)) continue;
    const double from_s = gap.from_s.value_or(rank.facts.start_s);
    const double to_s = std::max<double>(from_s, gap.to_s.value_or(report.overview.duration_s));
    trace.span(name_of(gap.kind), from_s, to_s - from_s, trace.add_track(fmt::format("gap {}", name_of(gap.kind))),
               R"("event":"gap","text":)" + json_string(gap.text()));
  }
}

// Those that are no site, whose bytes no other counter has apart.
void trace_owners(Trace& trace, const Report& report, const Rank& rank) {
  for (const analysis::OwnerCurve& curve : analysis::owner_curves(rank, report.sites)) {
    if (curve.owner.kind == OwnerKind::site) continue;
    History history;
    for (const auto& reading : curve.readings)
      history.samples.push_back({reading.time_s, reading.resident, reading.resident});
    const std::string place = curve.owner.place ? ", " + line_label(curve.owner.place->at) : "";
    trace.counters("resident: " + owner_phrase(curve.owner) + place, "bytes", history, rank.facts.end_s);
  }
}

// A node's gauges are in its own group, but for those of its devices.
void trace_nodes(Trace& trace, const Report& report) {
  std::map<std::pair<std::string_view, std::string_view>, std::string> labels;
  for (const analysis::DeviceOverview& device : report.overview.devices)
    labels[{device.host, device.id}] = device.label();
  std::map<std::string, std::vector<std::pair<std::string, const analysis::Reading*>>> groups;
  for (const analysis::Reading& reading : report.load.readings) {
    if (reading.rank) continue;
    const Gauge& figure = reading.gauge;
    if (!figure.name.starts_with("device_")) {
      groups[fmt::format("node {}", reading.host)].emplace_back(
          figure.name + (figure.subject.empty() ? "" : " ") + figure.subject, &reading);
      continue;
    }
    const std::size_t length = figure.name == gauge::kDeviceProcess
                                   ? std::min(figure.subject.rfind(' '), figure.subject.size())
                                   : figure.subject.size();
    const auto label = labels.find({reading.host, std::string_view(figure.subject).substr(0, length)});
    if (label != labels.end())
      groups[fmt::format("{} on {}", label->second, reading.host)].emplace_back(
          figure.name + figure.subject.substr(length), &reading);
  }
  for (const auto& [group, tracks] : groups) {
    trace.begin_group(group);
    for (const auto& [name, reading] : tracks) trace.counters(name, reading->gauge.unit, *reading);
  }
}

}  // namespace

void write_perfetto(const Export& from, Sink& sink) {
  Trace trace(sink);
  std::map<int, std::vector<const analysis::Reading*>> gauges;
  for (const analysis::Reading& reading : from.report.load.readings) {
    if (reading.rank) gauges[*reading.rank].push_back(&reading);
  }
  const std::vector<analysis::JobGap> gaps = from.report.gaps();
  from.each_rank("Writing ranks", [&](int number, const Rank& rank) {
    trace.begin_group(fmt::format("rank {} on {}", number, rank.host));
    trace.counters("tree_pss", "bytes", rank.tree_pss, rank.facts.end_s);
    for (const auto& [id, process] : rank.processes) {
      const bool is_main = id == rank.facts.main_process;
      trace_process(trace, process, is_main ? "" : fmt::format("{} {}: ", process.facts.command, process.facts.pid));
    }
    for (const analysis::Reading* reading : gauges[number])
      trace.counters(reading->gauge.name, reading->gauge.unit, *reading);
    trace_phases(trace, rank);
    trace_owners(trace, from.report, rank);
    trace_findings(trace, from.report, gaps, number, rank);
    for (const analysis::ReportedCall& copy : from.report.device_calls.bad_copies) {
      if (copy.ranks.front() == number) trace.instant(copy.call->call, copy.call->time_s, R"("event":"bad_copy")");
    }
  });
  trace_nodes(trace, from.report);
  trace.finish();
}

}  // namespace memtrace::cli
