// A folder of tidy tables. A column's name ends in its unit.
#include <fmt/format.h>

#include "aggregator/analysis/compare/site_names.h"
#include "aggregator/analysis/leaks/causes.h"
#include "aggregator/analysis/peak/peak.h"
#include "aggregator/analysis/peak/regions.h"
#include "aggregator/analysis/peak/replicas.h"
#include "launcher/export/csv_table.h"

namespace memtrace::cli {
namespace {

CsvCell unless_zero(std::int64_t number) { return number == 0 ? CsvCell() : CsvCell(number); }
CsvCell cell_of(MemoryKind kind) { return kMemoryKindNames[index_of(kind)]; }
CsvCell cell_of(EndKind kind) { return kEndKindNames[static_cast<std::size_t>(kind)]; }
// MPI objects are counted, not weighed.
CsvCell bytes_of(MemoryKind kind, Bytes bytes) { return counts_objects(kind) ? CsvCell() : CsvCell(bytes); }

void csv_job(const Export& from, Sink& sink) {
  const JobFacts& job = from.report.job.facts;
  CsvTable(sink, "id,command,ranks,mode,sampling,started_unix_s,duration_s,complete,leak_verdict,oom_verdict")
      .row({job.id, command_text(from.report.job), job.size, name_of(job.mode), job.sampling, job.started_unix_s,
            from.report.overview.duration_s, from.report.overview.complete ? "true" : "false",
            from.report.leaks.verdict_name(), from.report.oom.verdict_name()});
}

void csv_nodes(const Export& from, Sink& sink) {
  CsvTable table(sink, "host,ranks,memory_bytes,limit_bytes,limit_source,peak_bytes,peak_at_s,recommended_mem_bytes");
  for (const analysis::NodeOverview& node : from.report.overview.nodes) {
    table.row({node.host, node.ranks.size(), node.node.memory, unless_zero(node.limits.limit),
               name_of(node.limits.source), unless_zero(node.peak.bytes),
               node.peak.bytes == 0 ? CsvCell() : node.peak.at_s, analysis::recommended_for(from.report.job, node)});
  }
}

void csv_ranks(const Export& from, Sink& sink) {
  CsvTable table(sink, "rank,host,pid,start_s,end_s,end,end_code,peak_tree_pss_bytes,peak_at_s");
  for (const auto& [number, rank] : from.report.job.ranks) {
    const RankFacts& facts = rank.facts;
    table.row({number, rank.host, rank.pid(), facts.start_s, facts.end_s, cell_of(facts.end.kind), facts.end.code,
               unless_zero(facts.tree_pss.bytes), facts.tree_pss.bytes == 0 ? CsvCell() : facts.tree_pss.at_s});
  }
}

void csv_processes(const Export& from, Sink& sink) {
  CsvTable table(sink,
                 "rank,process,pid,command,count,start_s,end_s,end,end_code,peak_rss_bytes,peak_pss_bytes,"
                 "peak_virtual_bytes,peak_heap_bytes,peak_heap_error_bytes,peak_mapped_bytes");
  for (const auto& [number, rank] : from.report.job.ranks) {
    for (const auto& [id, process] : rank.processes) {
      const ProcessFacts& facts = process.facts;
      const auto if_recorded = [&](Bytes bytes) { return facts.has_ledger ? CsvCell(bytes) : CsvCell(); };
      const analysis::Estimate heap = analysis::peak_of(process, MemoryKind::heap);
      table.row({number, id, facts.pid, facts.command, facts.count, facts.start_s, facts.end_s, cell_of(facts.end.kind),
                 facts.end.code, facts.peak_rss, facts.peak_pss, facts.peak_virtual, if_recorded(heap.value),
                 if_recorded(heap.error), if_recorded(analysis::peak_of(process, MemoryKind::mapped).value)});
    }
  }
}

void csv_peak_parts(const Export& from, Sink& sink) {
  CsvTable table(sink, "rank,time_s,part,resident_bytes");
  for (const auto& [number, rank] : from.report.job.ranks) {
    for (const Breakdown& parts : rank.main().tables.breakdown) {
      for (const analysis::PartOfPeak& part : analysis::kPartsOfPeak)
        table.row({number, parts.time_s, part.name, parts.*part.bytes});
    }
  }
}

void csv_sites(const Export& from, Sink& sink) {
  CsvTable table(sink,
                 "site,kind,function,file,line,module,via,component,ranks,allocations,allocations_error,"
                 "allocated_bytes,allocated_error_bytes,at_peak_bytes,at_peak_error_bytes,live_bytes,live_error_bytes,"
                 "live_blocks,label,space");
  for (std::size_t id = 0; id < from.report.sites.all().size(); ++id) {
    const analysis::Site& site = from.report.sites[id];
    const analysis::UsageSum& sum = site.usage;
    const auto bytes = [&](Bytes value) { return bytes_of(site.kind, value); };
    table.row({id,
               cell_of(site.kind),
               site.at.label(),
               site.at.file,
               unless_zero(site.at.line),
               site.at.module(),
               site.via ? site.via->label() : "",
               site.component,
               site.ranks.size(),
               sum.allocations().value,
               sum.allocations().error,
               bytes(sum.allocated().value),
               bytes(sum.allocated().error),
               bytes(sum.at_peak().value),
               bytes(sum.at_peak().error),
               bytes(sum.live().value),
               bytes(sum.live().error),
               sum.live_blocks().value,
               site.named.empty() ? site.array.variable : site.named.label,
               site.named.space});
  }
}

void csv_rank_sites(const Export& from, Sink& sink) {
  CsvTable table(sink, "rank,site,allocations,allocated_bytes,at_peak_bytes,live_bytes,live_blocks");
  from.each_rank("Writing each rank's sites", [&](int number, const Rank& rank) {
    std::map<std::size_t, analysis::UsageSum> sums;
    for (const auto& [id, process] : rank.shown().processes) {
      for (const Usage& usage : process.usage) {
        const auto site = from.report.sites.id_of(usage.stack, usage.kind);
        if (site && usage.allocations > 0) sums[*site].add(usage);
      }
    }
    for (const auto& [site, sum] : sums) {
      const MemoryKind kind = from.report.sites[site].kind;
      table.row({number, site, sum.allocations().value, bytes_of(kind, sum.allocated().value),
                 bytes_of(kind, sum.at_peak().value), bytes_of(kind, sum.live().value), sum.live_blocks().value});
    }
  });
}

void csv_frames(const Export& from, Sink& sink) {
  CsvTable table(sink, "site,depth,function,file,line,module");
  for (std::size_t id = 0; id < from.report.sites.all().size(); ++id) {
    int depth = 0;
    for (const analysis::NamedFrame& frame :
         analysis::name_stack(from.report.job, from.report.sites[id].heaviest_stack).frames)
      table.row({id, depth++, frame.label(), frame.file, unless_zero(frame.line), frame.module()});
  }
}

// The function, the file and the line.
std::array<CsvCell, 3> line_cells(const analysis::Site* site) {
  if (site == nullptr) return {};
  return {site->at.label(), site->at.file, unless_zero(site->at.line)};
}

std::array<CsvCell, 3> line_cells(const std::optional<analysis::Site>& site) {
  return line_cells(site ? &*site : nullptr);
}

std::string path_cell(const auto& names) { return fmt::format("{}", fmt::join(names, " / ")); }

void csv_leaks(const Export& from, Sink& sink) {
  CsvTable table(sink,
                 "leak,rank,site,function,file,line,pattern,confidence,bytes_per_s,to_limit_s,kind,label,cause,since_s,"
                 "basis,state,region");
  int number = 0;
  for (const analysis::Leak& leak : from.report.leaks.found) {
    const auto [function, file, line] = line_cells(from.report.site_of(leak));
    const analysis::NamedOwner owner = leak.owner.value_or(analysis::NamedOwner());
    const analysis::KeptPlace place =
        leak.site ? analysis::keep_place(from.report.sites[*leak.site]) : analysis::keep_place(owner);
    ++number;
    for (std::size_t index = 0; index < leak.ranks.size(); ++index) {
      table.row({number, leak.ranks[index], leak.site, function, file, line, leak.pattern.name,
                 leak.is_sure ? "high" : "medium", leak.rates[index],
                 leak.forecast ? leak.forecast->seconds : CsvCell(), place.kind, place.label, analysis::cause_of(owner),
                 std::max(leak.grounds.since_s, 0.0),
                 analysis::kBasisNames[static_cast<std::size_t>(leak.grounds.basis)], leak.holders.state_name(),
                 path_cell(leak.region)});
    }
  }
}

void csv_holders(const Export& from, Sink& sink) {
  CsvTable table(sink, "leak,depth,link,name,owner,function,file,line,size_bytes,count");
  int number = 0;
  for (const analysis::Leak& leak : from.report.leaks.found) {
    ++number;
    int depth = 0;
    for (const auto& [link, made_at, type] : leak.holders.chain) {
      const auto [function, file, line] = line_cells(made_at);
      table.row({number, depth++, name_of(link.link), link.link == LinkKind::block ? type : link.name, link.owner,
                 function, file, line, unless_zero(link.size), link.count});
    }
  }
}

void csv_gaps(const Export& from, Sink& sink) {
  CsvTable table(sink, "kind,rank,from_s,to_s,could_hide_leak,text");
  for (const analysis::JobGap& gap : from.report.gaps()) {
    const CsvCell words = gap.text();
    for (const int rank : gap.ranks)
      table.row({name_of(gap.kind), rank, gap.from_s, gap.to_s,
                 facts_of(gap.kind).spoils == Spoils::detail ? "false" : "true", words});
  }
}

void csv_owners(const Export& from, Sink& sink) {
  CsvTable table(sink, "rank,owner,site,kind,function,file,line,label,resident_bytes,reclaimable");
  from.each_rank("Writing the owners", [&](int number, const Rank& /*rank*/) {
    for (const auto& [owner, bytes, ranks] : analysis::owners_at_peak(from.report.job, {number}, from.report.sites)) {
      const auto [function, file, line] = line_cells(owner.place);
      table.row({number, name_of(owner.kind), owner.site, owner.kind_name(), function, file, line, owner.place_label(),
                 bytes, owner.kind == OwnerKind::file ? "true" : "false"});
    }
  });
}

void csv_regions(const Export& from, Sink& sink) {
  CsvTable table(sink,
                 "region,ranks,calls,peak_bytes,peak_error_bytes,peak_rank,net_bytes,net_error_bytes,device_peak_bytes,"
                 "device_net_bytes,pool_peak_bytes,pool_net_bytes");
  for (const analysis::JobRegion& region : analysis::regions_of(from.report.job)) {
    table.row({path_cell(region.path), region.ranks.size(), region.calls, region.peak.value, region.peak.error,
               region.peak_rank, region.net, region.net_estimate().error, region.device_peak, region.device_net,
               region.pool_peak, region.pool_net});
  }
}

void csv_replicas(const Export& from, Sink& sink) {
  CsvTable table(sink, "contents,site,function,file,line,label,each_bytes,resident_bytes,compared_bytes,saving_bytes");
  const analysis::Replicas replicas = analysis::find_replicas(from.report.job, from.report.sites);
  for (const auto& [contents, list] : {std::pair("alike", &replicas.alike), {"zeros", &replicas.zeros}}) {
    for (const auto& [array, bytes, resident, compared, saving] : *list) {
      const auto [function, file, line] = line_cells(array.place);
      table.row({contents, array.site, function, file, line, array.place_label(), bytes, resident, compared, saving});
    }
  }
}

void csv_timeline(const Export& from, Sink& sink) {
  CsvTable table(sink, "rank,process,figure,time_s,min_bytes,max_bytes");
  from.each_rank("Writing the timeline", [&](int number, const Rank& rank) {
    const auto rows = [&](const CsvCell& process, const CsvCell& figure, const History& history) {
      for (const Sample& sample : history.samples)
        table.row({number, process, figure, sample.time_s, sample.min, sample.max});
    };
    rows({}, "tree_pss", rank.tree_pss);
    for (const auto& [id, process] : rank.processes) {
      for (const auto& [key, history] : process.series) {
        if (analysis::is_part_of_total(key.subject) || counts_objects(key.kind)) continue;
        rows(id, key.subject == Subject::total ? cell_of(key.kind) : kSubjectNames[static_cast<int>(key.subject)],
             history);
      }
    }
  });
}

void csv_events(const Export& from, Sink& sink) {
  CsvTable table(sink, "rank,time_s,event,name,size_bytes");
  for (const auto& [number, rank] : from.report.job.ranks) {
    for (const auto& [id, process] : rank.processes) {
      for (const Mark& mark : process.tables.marks) table.row({number, mark.time_s, "mark", mark.name, {}});
      for (const Failure& failure : process.tables.failures)
        table.row({number, failure.time_s, "failure", failure.call, failure.size});
    }
    for (const Pause& pause : rank.tables.pauses) {
      table.row({number, pause.from_s, "pause", {}, {}});
      if (pause.to_s < rank.facts.end_s) table.row({number, pause.to_s, "resume", {}, {}});
    }
  }
}

void csv_devices(const Export& from, Sink& sink) {
  CsvTable table(sink, "host,device,driver,index,name,ranks,asked_bytes,peak_bytes,total_bytes");
  for (const analysis::DeviceOverview& device : from.report.overview.devices) {
    table.row({device.host, device.id, device.driver, device.index, device.name, device.ranks.size(), device.asked(),
               device.peak, device.total});
  }
}

void csv_copies(const Export& from, Sink& sink) {
  CsvTable table(sink, "rank,function,file,line,direction,count,copied_bytes,total_s");
  for (const auto& [number, rank] : from.report.job.ranks) {
    for (const auto& [id, process] : rank.processes) {
      for (const Copies& copies : process.tables.copies) {
        const analysis::NamedFrame at = from.report.sites.site_of(copies.stack, MemoryKind::device).at;
        table.row({number, at.label(), at.file, unless_zero(at.line), copies.direction, copies.count, copies.bytes,
                   copies.seconds});
      }
    }
  }
}

void csv_gauges(const Export& from, Sink& sink) {
  CsvTable table(sink, "host,rank,gauge,subject,unit,time_s,min,mean,max");
  for (const analysis::Reading& reading : from.report.load.readings) {
    const Gauge& gauge = reading.gauge;
    for (const GaugeSample& sample : reading.samples)
      table.row({reading.host, reading.rank, gauge.name, gauge.subject, gauge.unit, sample.time_s, sample.min,
                 sample.mean, sample.max});
  }
}

void csv_host_processes(const Export& from, Sink& sink) {
  CsvTable table(sink, "host,pid,command,from_s,to_s,cpu_s,peak_rss_bytes,peak_virtual_bytes");
  for (const auto& [host, process] : from.report.load.processes) {
    table.row({host, process.pid, process.command, process.from_s, process.to_s, process.cpu_s, process.resident,
               process.virtual_size});
  }
}

void csv_os_calls(const Export& from, Sink& sink) {
  CsvTable table(sink, "rank,pid,thread,call,count,total_s,min_s,max_s");
  for (const auto& [rank, pid, calls] : from.report.load.os_calls) {
    table.row({rank, pid, unless_zero(calls->thread), calls->call, calls->count, calls->total_s, calls->least_s,
               calls->greatest_s});
  }
}

}  // namespace

NamedWriters csv_tables(const Export& from) {
  const auto table = [&from](void (*write)(const Export&, Sink&)) { return std::bind_front(write, std::cref(from)); };
  return {{"job.csv", table(csv_job)},
          {"nodes.csv", table(csv_nodes)},
          {"ranks.csv", table(csv_ranks)},
          {"processes.csv", table(csv_processes)},
          {"peak_parts.csv", table(csv_peak_parts)},
          {"sites.csv", table(csv_sites)},
          {"rank_sites.csv", table(csv_rank_sites)},
          {"frames.csv", table(csv_frames)},
          {"leaks.csv", table(csv_leaks)},
          {"holders.csv", table(csv_holders)},
          {"gaps.csv", table(csv_gaps)},
          {"owners.csv", table(csv_owners)},
          {"regions.csv", table(csv_regions)},
          {"replicas.csv", table(csv_replicas)},
          {"timeline.csv", table(csv_timeline)},
          {"events.csv", table(csv_events)},
          {"devices.csv", table(csv_devices)},
          {"copies.csv", table(csv_copies)},
          {"gauges.csv", table(csv_gauges)},
          {"host_processes.csv", table(csv_host_processes)},
          {"os_calls.csv", table(csv_os_calls)}};
}

}  // namespace memtrace::cli
