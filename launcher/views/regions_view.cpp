#include "launcher/views/regions_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "launcher/views/phrases.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

using analysis::JobRegion;
using analysis::WayUp;
using json::Json;

constexpr std::size_t kRegionRows = 20;
constexpr std::size_t kStepRows = 12;
constexpr std::size_t kRegionName = 48;
constexpr Bytes kStepOneIn = 200;

std::string net_phrase(const analysis::Estimate& net) {
  if (net.value == 0) return "0";
  if (net.error >= std::abs(net.value)) return "0 ±" + text::format_size(std::abs(net.value) + net.error);
  return (net.value > 0 ? "+" : "-") + size_phrase(analysis::Estimate{std::abs(net.value), net.error});
}

Bytes weight_of(const JobRegion& region) {
  return std::max({region.peak.value, std::abs(region.net), region.device_peak, region.pool_peak});
}

// The heaviest, with the regions around them, in their order.
std::vector<JobRegion> heaviest(std::vector<JobRegion> regions) {
  std::vector<std::size_t> order(regions.size());
  std::vector<Bytes> weights(regions.size());
  std::vector<std::size_t> around;
  for (std::size_t index = 0; index < regions.size(); ++index) {
    order[index] = index;
    around.resize(std::min(around.size(), regions[index].path.size() - 1));
    around.push_back(index);
    for (const std::size_t outer : around) weights[outer] = std::max(weights[outer], weight_of(regions[index]));
  }
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t index) { return weights[index]; });
  order.resize(std::min(order.size(), kRegionRows));
  std::ranges::sort(order);
  std::vector<JobRegion> kept;
  kept.reserve(order.size());
  for (const std::size_t index : order) kept.push_back(std::move(regions[index]));
  return kept;
}

std::string in_phrase(const analysis::RegionPath& path) {
  return path.empty() ? "outside every region" : "in region " + region_phrase(path);
}

std::string largest_phrase(const Report& report, const WayUp::Step& step) {
  if (step.sites.empty()) return "";
  const analysis::Site& site = report.sites[step.sites.front().site];
  const bool is_all = step.sites.front().bytes >= step.bytes - step.bytes / 100;
  if (is_all && site.at.is_same_line(step.frame)) return "";
  return fmt::format("{} from {} {}", is_all ? "all" : text::format_size(step.sites.front().bytes),
                     function_phrase(site.at), place_phrase(site.at));
}

std::string steps_text(const Report& report, WayUp way) {
  analysis::add_steps(report.job, report.sites, way);
  if (way.steps.empty()) return "";
  const Bytes peak = way.process->facts.peaks[index_of(way.call->kind)].bytes;
  TextTable table("rlll");
  const auto add = [&](const WayUp::Step& step, std::string function, std::string place) {
    const bool matters = step.bytes > 0 && (report.all || step.bytes >= peak / kStepOneIn);
    table.add({matters ? "+" + text::format_size(step.bytes) : "", std::move(function), std::move(place),
               matters ? largest_phrase(report, step) : ""});
  };
  std::size_t skipped = 0;
  for (const WayUp::Step& step : way.steps) {
    const bool is_an_end = &step == &way.steps.front() || &step == &way.steps.back();
    if (!report.all && way.steps.size() > kStepRows && !is_an_end && step.bytes < peak / kStepOneIn) {
      ++skipped;
      continue;
    }
    if (skipped > 0) table.add({"", fmt::format("... {} more", std::exchange(skipped, 0))});
    add(step, function_phrase(step.frame), place_phrase(step.frame));
  }
  if (way.elsewhere.bytes >= std::max<Bytes>(1, peak / kStepOneIn)) add(way.elsewhere, "(on other paths)", "");
  const bool is_main = way.process == &report.job.ranks.at(way.rank).main();
  const analysis::RegionPath region = way.asked_in.value_or(way.region);
  return fmt::format(
      "\nRunning as {}{} reached its peak of {} {} memory, at {}{}\n"
      "  Beside each call is what had been allocated under it on the way, and was still held.\n{}",
      is_main ? "" : text::printable(way.process->facts.command, 40) + " of ",
      report.job.facts.size > 1 ? fmt::format("rank {}", way.rank) : "the program", text::format_size(peak),
      name_of(way.call->kind), text::format_time(way.call->time_s), region.empty() ? "" : ", " + in_phrase(region),
      table.render(2));
}

Json of_way(const Report& report, std::optional<WayUp> way) {
  if (!way) return {};
  analysis::add_steps(report.job, report.sites, *way);
  const auto of_step = [&](Json object, const WayUp::Step& step) {
    Json sites = Json::array();
    for (const auto& [id, bytes] : step.sites)
      sites.emplace_back(json::of_place(report.sites[id])).update({{"site", id}, {"bytes", bytes}});
    object.update({{"bytes", step.bytes}, {"sites", std::move(sites)}});
    return object;
  };
  Json steps = Json::array();
  for (const WayUp::Step& step : way->steps) steps.push_back(of_step(json::of_frames({step.frame}).front(), step));
  return {{"rank", way->rank},
          {"pid", way->process->facts.pid},
          {"kind", name_of(way->call->kind)},
          {"time_s", way->call->time_s},
          {"region", way->asked_in.value_or(way->region)},
          {"stack", json::of_frames(analysis::name_stack(report.job, way->call->stack).frames)},
          {"steps", std::move(steps)},
          {"elsewhere", of_step(Json::object(), way->elsewhere)}};
}

}  // namespace

std::string region_phrase(const analysis::RegionPath& path) {
  std::string text;
  for (const std::string_view name : path) text += (text.empty() ? "" : " / ") + text::printable(name, kRegionName);
  return text;
}

std::string regions_text(const Report& report) {
  std::vector<JobRegion> regions = analysis::regions_of(report.job);
  if (regions.empty()) return "";
  const std::size_t found = regions.size();
  if (!report.all) regions = heaviest(std::move(regions));
  const bool has_device = std::ranges::any_of(regions, &JobRegion::device_peak);
  const bool has_pool = std::ranges::any_of(regions, &JobRegion::pool_peak);
  const bool has_ranks = report.job.facts.size > 1;
  TextTable table("lrrrrrrrl");
  table.add({"region", "calls", "peak", "net", has_device ? "device peak" : "", has_device ? "net" : "",
             has_pool ? "pool peak" : "", has_pool ? "net" : "", has_ranks ? "ranks" : ""});
  for (const JobRegion& region : regions) {
    table.add({std::string(2 * (region.path.size() - 1), ' ') + text::printable(region.path.back(), kRegionName),
               text::format_count(region.calls), size_phrase(region.peak), net_phrase(region.net_estimate()),
               has_device ? text::format_size(region.device_peak) : "",
               has_device ? net_phrase({region.device_net}) : "", has_pool ? text::format_size(region.pool_peak) : "",
               has_pool ? net_phrase({region.pool_net}) : "",
               has_ranks ? text::printable(text::format_rank_list(region.ranks), 16) : ""});
  }
  const std::int64_t pops = analysis::unmatched_pops(report.job);
  return fmt::format("\nRegions (peak: the most that it added while open{}; net: what its calls left behind{})\n{}{}{}",
                     has_ranks ? ", on one rank" : "", has_ranks ? ", on all" : "", table.render(2),
                     found > regions.size() ? fmt::format("  --all shows {} more.\n", found - regions.size()) : "",
                     pops > 0 ? fmt::format("  {} had no push.\n", text::counted(pops, "pop")) : "");
}

Json regions_json(const Report& report) {
  Json regions = Json::array();
  for (const JobRegion& region : analysis::regions_of(report.job)) {
    Json& object = regions.emplace_back(
        Json{{"name", region.path.back()}, {"path", region.path}, {"ranks", region.ranks}, {"calls", region.calls}});
    json::set(object, "peak", region.peak);
    object["peak_rank"] = region.peak_rank;
    json::set(object, "net", region.net_estimate());
    object.update({{"device_peak", region.device_peak},
                   {"device_net", region.device_net},
                   {"pool_peak", region.pool_peak},
                   {"pool_net", region.pool_net}});
  }
  return {{"regions", std::move(regions)}, {"unmatched_pops", analysis::unmatched_pops(report.job)}};
}

std::string peak_region_line(const Report& report, int rank) {
  const auto way = analysis::host_peak_of(report.job, rank);
  if (!way || way->process->tables.regions.empty()) return "";
  return fmt::format("  {} peaked {}{}.\n", report.job.facts.size > 1 ? fmt::format("Rank {}", rank) : "It",
                     in_phrase(way->region),
                     way->asked_in ? ", on first touching what it had allocated " + in_phrase(*way->asked_in) : "");
}

std::string way_up_text(const Report& report, int rank) {
  std::string text;
  for (const auto& way : {analysis::host_peak_of(report.job, rank), analysis::device_peak_of(report.job, report.sites)})
    text += way ? steps_text(report, *way) : "";
  return text;
}

Json way_up_json(const Report& report, int rank) {
  const auto way = rank < 0 ? std::nullopt : analysis::host_peak_of(report.job, rank);
  return {{"region", way ? Json(way->region) : Json()},
          {"way_up", of_way(report, way)},
          {"device_way_up", of_way(report, analysis::device_peak_of(report.job, report.sites))}};
}

}  // namespace memtrace::cli
