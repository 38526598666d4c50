// Users' scripts rely on these fields: add to them, but never rename or retype one.
#include <nlohmann/json.hpp>

#include "launcher/views/report.h"

namespace memtrace {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kSchema = 1;
constexpr std::size_t kSites = 1000;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }
Json or_null(std::int64_t number) { return number == 0 ? Json() : Json(number); }

void set(Json& object, const std::string& name, const Estimate& estimate, bool known = true) {
  object[name] = known ? Json(estimate.value) : Json();
  object[name + "_error"] = known ? Json(estimate.error) : Json();
}

Json to_json(const End& end) {
  return {{"kind", kEndKindNames[static_cast<std::size_t>(end.kind)]}, {"code", or_null(end.code)}, {"cause", nullptr}};
}

Json to_json(const NamedFrame& frame) {
  return {{"function", or_null(frame.function)},
          {"file", or_null(frame.file)},
          {"line", or_null(frame.line)},
          {"module", or_null(frame.module())}};
}

void add_memory(Json& object, const Process& process) {
  const ProcessFacts& facts = process.facts;
  Json peak{{"rss", or_null(facts.peak_rss)}, {"pss", or_null(facts.peak_pss)}, {"swap", or_null(facts.peak_swap)}};
  set(peak, "heap", peak_of(process, MemoryKind::heap), facts.has_ledger);
  peak["mapped"] = facts.has_ledger ? Json(peak_of(process, MemoryKind::mapped).value) : Json();
  peak["virtual"] = or_null(facts.peak_virtual);
  peak["device"] = nullptr;
  object["peak"] = peak;

  const UsageSum sum = sum_usage(process, MemoryKind::heap);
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

Json to_json(int number, const Rank& rank) {
  const ProcessFacts& main = rank.main().facts;
  Json object{{"rank", number},
              {"host", rank.host},
              {"pid", main.pid},
              {"command", main.command},
              {"start_s", rank.facts.start_s},
              {"end_s", rank.facts.end_s},
              {"end", to_json(rank.facts.end)}};
  add_memory(object, rank.main());
  object["peak"]["tree_pss"] = or_null(rank.facts.tree_pss.bytes);
  for (std::size_t moment = 0; moment < layout::kMpiMoments; ++moment) {
    object["phases"][kMpiMomentNames[moment]] = or_null(rank.facts.mpi_s[moment]);
  }
  object["overhead"] = {{"bytes", main.own_bytes}, {"cpu_s", main.own_cpu_s > 0 ? Json(main.own_cpu_s) : Json()}};
  Json& others = object["other_processes"] = Json::array();
  for (const auto& [id, process] : rank.processes) {
    if (id != rank.facts.main_process) others.push_back(to_json(process));
  }
  return object;
}

Json to_json(const Job& job, const Site& site, std::size_t id) {
  Json object{{"id", id}, {"kind", kMemoryKindNames[index_of(site.kind)]}};
  object.update(to_json(site.at));
  object["via"] = site.via ? Json(site.via->label()) : Json();
  object["component"] = site.component;
  const NamedStack stack = name_stack(job, site.heaviest_stack);
  Json& frames = object["stack"] = Json::array();
  for (const NamedFrame& frame : stack.frames) frames.emplace_back(to_json(frame))["offset"] = frame.offset;
  object["stack_cut"] = stack.cut;
  object["ranks"] = site.ranks;
  set(object, "allocations", site.usage.allocations());
  set(object, "allocated", site.usage.allocated());
  set(object, "live", site.usage.live());
  set(object, "at_peak", site.usage.at_peak());
  return object;
}

Json job_json(const Report& report) {
  const JobFacts& job = report.job.facts;
  return {{"command", job.command},
          {"id", job.id},
          {"size", job.size},
          {"mode", job.mode},
          {"sampling", job.sampling},
          {"started_unix_s", job.started_unix_s},
          {"duration_s", report.overview.duration_s},
          {"complete", report.overview.complete},
          {"missing_ranks", report.overview.missing_ranks},
          {"tags", job.tags},
          {"warnings", report.overview.warnings}};
}

}  // namespace

std::string render_json(const Report& report) {
  Json nodes = Json::array();
  for (const NodeOverview& node : report.overview.nodes) {
    nodes.push_back({{"host", node.host},
                     {"ranks", node.ranks},
                     {"memory", or_null(node.node.memory)},
                     {"limit", or_null(node.node.limit)},
                     {"peak", or_null(node.peak.bytes)},
                     {"peak_at_s", node.peak.bytes == 0 ? Json() : Json(node.peak.at_s)}});
  }
  Json ranks = Json::array();
  for (const auto& [number, rank] : report.job.ranks) ranks.push_back(to_json(number, rank));
  Json sites = Json::array();
  for (std::size_t id = 0; id < report.sites.size() && (report.all || id < kSites); ++id) {
    sites.push_back(to_json(report.job, report.sites[id], id));
  }
  const Json all{{"schema", kSchema},
                 {"job", job_json(report)},
                 {"nodes", std::move(nodes)},
                 {"ranks", std::move(ranks)},
                 {"sites", std::move(sites)}};
  return all.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace memtrace
