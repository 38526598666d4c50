// The JSON of `report` and `leaks`, and the pieces that json.h offers.
#include "aggregator/analysis/leaks/causes.h"
#include "launcher/views/arrays_view.h"
#include "launcher/views/frameworks_view.h"
#include "launcher/views/holders_view.h"
#include "launcher/views/json.h"
#include "launcher/views/regions_view.h"

namespace memtrace::cli {
namespace json {
namespace {

constexpr int kSchema = 1;
constexpr std::size_t kReportSites = 1000;
constexpr std::size_t kListedInJson = 20;

Json to_json(const End& end, const std::string& cause = "") {
  return {{"kind", kEndKindNames[static_cast<std::size_t>(end.kind)]},
          {"code", or_null(end.code)},
          {"cause", or_null(cause)}};
}

Json to_json(const analysis::NamedFrame& frame) {
  return {{"function", or_null(frame.function)},
          {"file", or_null(frame.file)},
          {"line", or_null(frame.line)},
          {"module", or_null(frame.module())}};
}

void add_memory(Json& object, const Process& process) {
  const ProcessFacts& facts = process.facts;
  Json peak{{"rss", or_null(facts.peak_rss)}, {"pss", or_null(facts.peak_pss)}, {"swap", or_null(facts.peak_swap)}};
  set(peak, "heap", analysis::peak_of(process, MemoryKind::heap), facts.has_ledger);
  peak["mapped"] = facts.has_ledger ? Json(analysis::peak_of(process, MemoryKind::mapped).value) : Json();
  peak["virtual"] = or_null(facts.peak_virtual);
  for (const MemoryKind kind : {MemoryKind::device, MemoryKind::managed, MemoryKind::pinned})
    peak[kMemoryKindNames[index_of(kind)]] = or_null(facts.peaks[index_of(kind)].bytes);
  object["peak"] = peak;

  const analysis::UsageSum sum = analysis::sum_usage(process, MemoryKind::heap);
  Json& heap = object["heap"];
  set(heap, "allocations", sum.allocations(), facts.has_ledger);
  set(heap, "allocated", sum.allocated(), facts.has_ledger);
  set(heap, "live", sum.live(), facts.has_ledger);
  heap["exact"] = facts.has_ledger && facts.largest_interval == 0;
}

Json to_json(const Process& process) {
  const ProcessFacts& facts = process.facts;
  Json object{{"pid", facts.pid},         {"command", facts.command}, {"count", facts.count},
              {"start_s", facts.start_s}, {"end_s", facts.end_s},     {"end", to_json(facts.end)}};
  add_memory(object, process);
  return object;
}

Json to_json(int number, const Rank& rank, bool by_launcher) {
  const ProcessFacts& main = rank.main().facts;
  const std::string cause = name_of(analysis::slurms_cause(rank));
  Json object{{"rank", number},
              {"host", rank.host},
              {"pid", rank.pid()},
              {"like", rank.model ? Json(rank.model->number) : Json()},
              {"command", main.command},
              {"start_s", rank.facts.start_s},
              {"end_s", rank.facts.end_s},
              {"end", to_json(rank.facts.end, cause.empty() && by_launcher ? "launcher" : cause)}};
  add_memory(object, rank.main());
  object["peak"]["tree_pss"] = or_null(rank.facts.tree_pss.bytes);
  for (std::size_t moment = 0; moment < layout::kMpiMoments; ++moment) {
    object["phases"][kMpiMomentNames[moment]] = or_null(rank.facts.mpi_s[moment]);
  }
  object["numa"] = of_numa(rank);
  object["baseline"] = or_null(main.baseline);
  Json& pauses = object["pauses"] = Json::array();
  for (const Pause& pause : rank.tables.pauses) pauses.push_back({{"from_s", pause.from_s}, {"to_s", pause.to_s}});
  Json& marks = object["marks"] = Json::array();
  for (const Mark& mark : rank.main().tables.marks) marks.push_back({{"name", mark.name}, {"time_s", mark.time_s}});
  object["overhead"] = {{"bytes", main.own_bytes}, {"cpu_s", main.own_cpu_s > 0 ? Json(main.own_cpu_s) : Json()}};
  Json& others = object["other_processes"] = Json::array();
  for (const auto& [id, process] : rank.processes) {
    if (id != rank.facts.main_process) others.push_back(to_json(process));
  }
  return object;
}

Json to_json(const Report& report, const analysis::Leak& leak) {
  Json object{{"site", or_null(leak.site)}};
  const analysis::NamedOwner owner = leak.owner.value_or(analysis::NamedOwner());
  object.update(leak.site ? of_place(report.sites[*leak.site]) : of_place(owner));
  object["cause"] = or_null(analysis::cause_of(owner));
  object.update({{"stack", of_frames(leak.stack.frames)},
                 {"ranks", leak.ranks},
                 {"hosts", leak.hosts},
                 {"pattern", leak.pattern.name},
                 {"common", or_null(leak.pattern.common)},
                 {"confidence", leak.is_sure ? "high" : "medium"},
                 {"bytes_per_s", leak.bytes_per_s},
                 {"count_per_s", leak.site ? Json(leak.count_per_s) : Json()},
                 {"seconds_to_limit", leak.forecast ? Json(leak.forecast->seconds) : Json()},
                 {"limit", leak.forecast ? Json(leak.forecast->limit) : Json()},
                 {"limit_source", leak.forecast ? Json(name_of(leak.forecast->source)) : Json()}});
  set(object, "live", leak.live);
  object["count"] = leak.site ? Json(leak.count) : Json();
  object["block_size"] = leak.count > 0 ? Json(leak.live.value / leak.count) : Json();
  object["note"] = or_null(leak.note);
  object["region"] = leak.region;
  object["since_s"] = std::max(leak.grounds.since_s, 0.0);
  object["basis"] = analysis::kBasisNames[static_cast<std::size_t>(leak.grounds.basis)];
  object["evidence"] = evidence_phrase(leak.grounds);
  object["freed_s"] = leak.grounds.released_s != 0 ? Json(leak.grounds.released_s) : Json();
  object.update(of_holders(leak.holders));
  return object;
}

Json leaks_of(const Report& report, const std::vector<analysis::Leak>& all) {
  Json leaks = Json::array();
  for (const analysis::Leak& leak : all) leaks.push_back(to_json(report, leak));
  return leaks;
}

Json imbalance_of(const Report& report) {
  const auto imbalance = analysis::find_imbalance(report.job, report.sites, report.leaks);
  if (!imbalance) return {};
  return {{"rank", imbalance->rank},
          {"median_rank", imbalance->median_rank},
          {"peak", imbalance->peak},
          {"median_peak", imbalance->median_peak},
          {"sites", of_shares(report, imbalance->extra, "extra")}};
}

Json list_of(const Report& report, const std::vector<std::size_t>& ids) {
  Json sites = Json::array();
  for (const std::size_t id : ids) {
    if (report.all || (sites.size() < kListedInJson &&
                       (report.sites[id].component != analysis::kMpiComponent || !report.sites[id].is_in_bytes())))
      sites.push_back(of_site(report, id));
  }
  return sites;
}

Json gaps_of(const Report& report) {
  Json gaps = Json::array();
  for (const analysis::JobGap& gap : report.gaps())
    gaps.emplace_back(of_gap(gap))["could_hide_leak"] = facts_of(gap.kind).spoils != Spoils::detail;
  return gaps;
}

Json slurm_json(const Job& job) {
  Json slurm;
  for (const auto& [number, rank] : job.ranks) {
    for (const SlurmFacts& facts : rank.tables.slurm) {
      if (slurm.is_null()) slurm = {{"job_id", facts.job_id}, {"nodes", facts.nodes}, {"requested", Json::object()}};
      if (facts.requested) slurm["requested"][rank.host] = *facts.requested;
    }
  }
  return slurm;
}

Json job_json(const Report& report) {
  const JobFacts& job = report.job.facts;
  return {{"command", job.command},
          {"id", job.id},
          {"size", job.size},
          {"mode", name_of(job.mode)},
          {"sampling", job.sampling},
          {"started_unix_s", job.started_unix_s},
          {"duration_s", report.overview.duration_s},
          {"complete", report.overview.complete},
          {"missing_ranks", report.overview.missing_ranks},
          {"chosen_ranks", job.chosen.empty() ? Json() : Json(job.chosen)},
          {"tags", job.tags},
          {"slurm", slurm_json(report.job)},
          {"warnings", report.overview.warnings}};
}

}  // namespace

void set(Json& object, const std::string& name, const analysis::Estimate& estimate, bool known) {
  object[name] = known ? Json(estimate.value) : Json();
  object[name + "_error"] = known ? Json(estimate.error) : Json();
}

Json of_frames(const std::vector<analysis::NamedFrame>& frames) {
  Json list = Json::array();
  for (const analysis::NamedFrame& frame : frames)
    list.emplace_back(to_json(frame))["offset"] = frame.is_python ? Json() : Json(frame.offset);
  return list;
}

Json of_place(const analysis::KeptPlace& place) {
  Json object{{"kind", place.kind}};
  object.update(to_json(place.frame()));
  object["via"] = or_null(place.via);
  object["component"] = or_null(place.component);
  object["label"] = or_null(place.label);
  object["array"] = or_null(place.array);
  object["space"] = or_null(place.space);
  return object;
}

Json of_place(const analysis::Site& site) { return of_place(analysis::keep_place(site)); }

Json of_place(const analysis::NamedOwner& owner) { return of_place(analysis::keep_place(owner)); }

Json of_site(const Report& report, std::size_t id) {
  const analysis::Site& site = report.sites[id];
  Json object{{"id", id}};
  object.update(of_place(site));
  const analysis::NamedStack stack = analysis::name_stack(report.job, site.heaviest_stack);
  object["stack"] = of_frames(stack.frames);
  object["stack_cut"] = stack.cut;
  object["ranks"] = site.ranks;
  set(object, "allocations", site.usage.allocations());
  // An MPI object's own bytes are those of the heap site at the same line.
  const auto bytes = [&](const analysis::Estimate& estimate) {
    return site.is_in_bytes() ? estimate : analysis::Estimate();
  };
  set(object, "allocated", bytes(site.usage.allocated()));
  set(object, "live", bytes(site.usage.live()));
  set(object, "at_peak", bytes(site.usage.at_peak()));
  set(object, "count", site.usage.live_blocks());
  object["note"] = or_null(analysis::cache_note(site.cache));
  return object;
}

Json of_shares(const Report& report, const std::vector<analysis::Share>& shares, const char* name) {
  Json list = Json::array();
  for (const analysis::Share& share : shares) list.emplace_back(of_site(report, share.site))[name] = share.bytes;
  return list;
}

Json of_gap(const analysis::JobGap& gap) {
  return {{"kind", facts_of(gap.kind).name},
          {"cause", gap.cause == Obstacle::unknown ? Json() : Json(facts_of(gap.cause).name)},
          {"ranks", gap.ranks},
          {"from_s", or_null(gap.from_s)},
          {"to_s", or_null(gap.to_s)},
          {"text", gap.text()}};
}

Json of_gaps(const std::vector<FileGap>& gaps) {
  Json list = Json::array();
  for (const auto& [file, gap] : gaps) list.emplace_back(of_gap(gap))["file"] = file;
  return list;
}

Json of_nodes(const Report& report) {
  Json nodes = Json::array();
  for (const analysis::NodeOverview& node : report.overview.nodes) {
    nodes.push_back({{"host", node.host},
                     {"ranks", node.ranks},
                     {"memory", or_null(node.node.memory)},
                     {"limit", or_null(node.limits.limit)},
                     {"limit_source", or_null(name_of(node.limits.source))},
                     {"peak", or_null(node.peak.bytes)},
                     {"peak_at_s", node.peak.bytes == 0 ? Json() : Json(node.peak.at_s)}});
  }
  return nodes;
}

std::string document(const Json& fields) {
  Json all{{"schema", kSchema}};
  all.update(fields);
  return all.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace json

std::string report_json(const Report& report) {
  using namespace json;
  Json ranks = Json::array();
  const auto first = analysis::first_failure(report.job);
  for (const auto& [number, rank] : report.job.ranks)
    ranks.push_back(to_json(number, rank, analysis::was_ended_by_launcher(report.job, number, first)));
  Json sites = Json::array();
  for (std::size_t id = 0; id < report.sites.all().size(); ++id) {
    const bool leaks =
        id >= kReportSites && std::ranges::count(report.leaks.found, std::optional(id), &analysis::Leak::site) != 0;
    if (report.all || id < kReportSites || leaks) sites.push_back(of_site(report, id));
  }
  Json fields({{"job", job_json(report)},
               {"nodes", of_nodes(report)},
               {"ranks", std::move(ranks)},
               {"sites", std::move(sites)},
               {"leaks", leaks_of(report, report.leaks.found)},
               {"too_young", leaks_of(report, report.leaks.too_young)},
               {"gaps", gaps_of(report)},
               {"imbalance", imbalance_of(report)},
               {"devices", of_devices(report)}});
  fields.update(of_device_calls(report));
  fields["caches"] = caches_json(report);
  fields.update(regions_json(report));
  fields["telemetry"] = of_telemetry(report);
  return document(fields);
}

std::string leaks_json(const Report& report, const LeakLists& lists) {
  using namespace json;
  const analysis::Leaks& leaks = report.leaks;
  Json fields{{"verdict", leaks.verdict_name()},
              {"window_s", or_null(leaks.window_s)},
              {"leaks", leaks_of(report, report.leaks.found)},
              {"too_young", leaks_of(report, report.leaks.too_young)},
              {"gaps", gaps_of(report)},
              {"released", leaks_of(report, leaks.released)},
              {"suppressed", leaks.suppressed},
              {"unmatched_suppressions", leaks.unmatched_suppressions},
              {"imbalance", imbalance_of(report)},
              {"warnings", report.overview.warnings}};
  if (lists.unfreed) {
    const auto holding = analysis::ranks_holding(report.job, report.sites);
    for (Json& site : fields["unfreed"] = list_of(report, analysis::unfreed_sites(report.sites, leaks)))
      site["ranks"] = holding.at(site["id"].get<std::size_t>());
  }
  if (lists.churn) fields["churn"] = list_of(report, analysis::churning_sites(report.sites));
  return document(fields);
}

}  // namespace memtrace::cli
