// The JSON of `peak`, `oom`, `diff`, `predict` and `stacks`.
#include "launcher/views/arrays_view.h"
#include "launcher/views/frameworks_view.h"
#include "launcher/views/json.h"
#include "launcher/views/regions_view.h"

namespace memtrace::cli {
namespace {

using namespace json;

constexpr std::size_t kAnalysisSites = 100;

Json of_process(const Report& report, const analysis::ProcessAtPeak& each) {
  const ProcessFacts& facts = each.process->facts;
  return {{"rank", each.rank},
          {"pid", facts.pid},
          {"command", facts.command},
          {"count", facts.count},
          {"rss", or_null(facts.peak_rss)},
          {"at_tree_peak", facts.at_tree_peak},
          {"sites", of_shares(report, each.sites, "bytes")}};
}

Json of_owner(const analysis::OwnerShare& share) {
  const analysis::NamedOwner& owner = share.owner;
  Json object{{"owner", name_of(owner.kind)}, {"site", or_null(owner.site)}};
  object.update(of_place(owner));
  object.update(
      {{"resident", share.bytes}, {"reclaimable", owner.kind == OwnerKind::file}, {"count", or_null(owner.count)}});
  return object;
}

Json of_owners(const std::vector<analysis::OwnerShare>& shares) {
  Json list = Json::array();
  for (const analysis::OwnerShare& share : shares) list.push_back(of_owner(share));
  return list;
}

// The sites, and among them the places that hold much though nothing was allocated there.
Json places_at_peak(const Report& report, const analysis::PeakStory& story) {
  constexpr Bytes kLeastPlace = 4 << 20;
  const std::size_t limit = report.all ? SIZE_MAX : kAnalysisSites;
  std::multimap<Bytes, Json, std::greater<>> places;
  for (const auto& [id, bytes] : analysis::sites_at_peak(report.sites, report.resident, limit)) {
    Json& site = places.emplace(report.resident[id], of_site(report, id))->second;
    site.update({{"resident", or_null(story.resident_at(id, bytes))}, {"reclaimable", false}});
  }
  for (const auto& [owner, bytes, ranks] : story.owners) {
    const bool is_place = owner.kind == OwnerKind::static_data || owner.kind == OwnerKind::thread_stacks ||
                          owner.kind == OwnerKind::files_in_ram || owner.kind == OwnerKind::file;
    if (!is_place || bytes < kLeastPlace) continue;
    Json& place = places.emplace(bytes, Json{{"id", nullptr}})->second;
    place.update(of_place(owner));
    const analysis::NamedStack stack =
        analysis::name_stack(report.job, owner.place ? owner.place->heaviest_stack : kRootFrame);
    place.update({{"stack", of_frames(stack.frames)}, {"stack_cut", stack.cut}, {"ranks", ranks}});
    for (const char* name : {"allocations", "allocated", "live"}) set(place, name, {}, false);
    set(place, "at_peak", {bytes});
    set(place, "count", {owner.count}, owner.count > 0);
    place.update({{"note", nullptr}, {"resident", bytes}, {"reclaimable", owner.kind == OwnerKind::file}});
  }
  Json list = Json::array();
  for (auto& [bytes, place] : places) {
    if (list.size() < limit) list.push_back(std::move(place));
  }
  return list;
}

Json peak_of_rank(const Report& report, int number, const Rank& rank, bool lists_owners) {
  Json object{{"rank", number},
              {"host", rank.host},
              {"peak", or_null(rank.facts.tree_pss.bytes)},
              {"peak_at_s", rank.facts.tree_pss.at_s}};
  const std::vector<Breakdown>& readings = rank.main().tables.breakdown;
  const bool known = !readings.empty();
  const Breakdown parts = known ? readings.front() : Breakdown();
  const auto if_known = [known](auto value) { return known ? Json(value) : Json(); };
  Json derived = Json::array();
  for (const analysis::PartOfPeak& part : analysis::kPartsOfPeak) {
    object["parts"][part.name] = if_known(parts.*part.bytes);
    if (part.is_derived) derived.push_back(part.name);
  }
  object.update({{"derived_parts", derived},
                 {"parts_total", if_known(analysis::total_of(parts))},
                 {"parts_at_s", if_known(parts.time_s)},
                 {"parts_below_peak", if_known(analysis::below_peak(rank, parts))},
                 {"parts_carried", if_known(parts.carried)},
                 {"reclaimable", if_known(parts.reclaimable)},
                 {"swap", if_known(parts.swap)},
                 {"huge_pages", if_known(parts.huge_pages)},
                 {"page_cache", or_null(rank.limits().page_cache)},
                 {"numa", of_numa(rank)}});
  lists_owners = lists_owners && !rank.tables.owners.empty();
  object["owners"] = lists_owners ? of_owners(analysis::owners_at_peak(report.job, {number}, report.sites)) : Json();
  return object;
}

Json size_of(const Failure& failure) {
  return failure.size < 0x1p64 ? Json(static_cast<std::uint64_t>(failure.size)) : Json(UINT64_MAX);
}

Json of_failure(const Report& report, const analysis::FailedAllocation& failed) {
  const Failure& failure = *failed.failure;
  Json object{{"rank", failed.rank},      {"time_s", failure.time_s}, {"call", failure.call},
              {"size", size_of(failure)}, {"error", failure.error},   {"absurd", failed.is_absurd}};
  object.update(of_place(failed.site));
  object.update({{"stack", of_frames(analysis::name_stack(report.job, failure.stack).frames)},
                 {"heap", failure.heap},
                 {"rss", failure.rss},
                 {"virtual", failure.virtual_size}});
  return object;
}

}  // namespace

std::string peak_json(const Report& report, const analysis::PeakStory& story, bool with_tree) {
  Json ranks = Json::array();
  const bool lists_all = report.all || report.job.ranks.size() <= kAnalysisSites;
  for (const auto& [number, rank] : report.job.ranks)
    ranks.push_back(peak_of_rank(report, number, rank, lists_all || number == story.rank));

  Json tree = Json::array();
  for (const analysis::ProcessAtPeak& each : story.tree) tree.push_back(of_process(report, each));
  const analysis::OtherTools& tools = story.other_tools;
  Json fields({{"nodes", of_nodes(report)},
               {"devices", of_devices(report)},
               {"recommended_mem", or_null(story.recommended_mem)},
               {"ranks", std::move(ranks)},
               {"largest_process", story.process ? of_process(report, *story.process) : Json()},
               {"processes_at_peak", std::move(tree)},
               {"sites", places_at_peak(report, story)},
               {"other_tools",
                {{"time", or_null(tools.time)},
                 {"massif", or_null(tools.massif)},
                 {"top", or_null(tools.top)},
                 {"slurm", or_null(tools.slurm)}}},
               {"warnings", report.overview.warnings}});
  fields.update(of_arrays(report));
  if (with_tree) fields.update(of_routines_at_peak(report));
  fields["caches"] = caches_json(report);
  fields.update(way_up_json(report, story.rank));
  return document(fields);
}

std::string oom_json(const Report& report, const std::string& file) {
  const analysis::Oom& oom = report.oom;
  Json components = Json::object();
  for (const auto& [component, bytes] : oom.components) components[std::string(component)] = bytes;
  Json survived = Json::array();
  for (const analysis::FailedAllocation& failed : oom.survived) survived.push_back(of_failure(report, failed));
  Json outsiders = Json::array();
  for (const Neighbour& each : oom.outsiders)
    outsiders.push_back({{"pid", each.pid},
                         {"command", each.command},
                         {"anonymous", oom.device == nullptr ? Json(each.anonymous) : Json()},
                         {"device", oom.device == nullptr ? Json() : Json(each.anonymous)}});
  Json device;
  if (oom.device != nullptr) {
    device = {{"id", oom.device->id},
              {"index", or_null(oom.device->index)},
              {"driver", oom.device->driver},
              {"free", or_null(oom.fatal->failure->device_free)},
              {"unaccounted", or_null(oom.unaccounted)},
              {"driver_components", Json::object()}};
    for (const DriverComponent& part : oom.process->tables.driver_components)
      device["driver_components"][part.name] = part.bytes;
  }
  const std::optional<int> at = oom.stand ? oom.stand->rank : oom.rank;
  Json danger;
  if (oom.stand) {
    const Danger& last = oom.stand->danger;
    danger = {{"time_s", static_cast<double>(last.time_s)},
              {"limit", last.limit},
              {"used", last.used},
              {"room", last.room},
              {"bytes_per_s", last.bytes_per_s}};
  }
  const std::vector<std::string> hosts = hosts_to_recover(report.job, oom.aftermath.collection);
  const Json recover{{"command", {"memtrace", "recover", file}}, {"hosts", hosts}};
  Json fields({{"verdict", oom.verdict_name()},
               {"certain", oom.is_certain},
               {"rank", or_null(oom.rank)},
               {"host", at ? Json(report.job.ranks.at(*at).host) : Json()},
               {"collection", name_of(oom.aftermath.collection)},
               {"slurm_state", or_null(oom.aftermath.slurm_state)},
               {"danger", std::move(danger)},
               {"recover", hosts.empty() ? Json() : recover},
               {"ended_by_launcher", oom.ended_by_launcher},
               {"limit", or_null(oom.limit)},
               {"limit_source", or_null(oom.limit_name())},
               {"used", or_null(oom.used)},
               {"requested", oom.fatal ? size_of(*oom.fatal->failure) : Json()},
               {"failure", oom.fatal ? of_failure(report, *oom.fatal) : Json()},
               {"survived", std::move(survived)},
               {"device", std::move(device)},
               {"components", std::move(components)},
               {"sites", of_shares(report, oom.sites, "bytes")},
               {"owners", of_owners(oom.owners)},
               {"recent_growth", of_shares(report, oom.recent_growth, "grown")},
               {"overhead", oom.rank ? Json(oom.own) : Json()},
               {"other_processes", std::move(outsiders)},
               {"warnings", report.overview.warnings}});
  fields.update(death_terms_json(report));
  return document(fields);
}

std::string diff_json(const Comparison& comparison) {
  const analysis::Diff& diff = comparison.diff;
  Json sites = Json::array();
  for (const analysis::Change& change : diff.changes) {
    if (!comparison.after.all && sites.size() == 10 * kAnalysisSites) break;
    Json& site = sites.emplace_back(of_place(change.place()));
    set(site, "before", change.before);
    set(site, "after", change.after);
    site.update({{"resident_before", change.resident_before}, {"resident_after", change.resident_after}});
    set(site, "live_before", change.live_before);
    set(site, "live_after", change.live_after);
    site["regression"] = change.regression;
  }
  Json fields{{"verdict", diff.regression           ? "regression"
                          : comparison.gaps.empty() ? "none"
                                                    : "incomplete"},
              {"regression", diff.regression}};
  set(fields, "before", diff.before);
  set(fields, "after", diff.after);
  fields.update({{"resident_before", diff.resident_before}, {"resident_after", diff.resident_after}});
  fields["sites"] = std::move(sites);
  fields["gaps"] = of_gaps(comparison.gaps);
  fields["scaling"] = of_trends(comparison.trends, static_cast<double>(comparison.after.job.facts.size));
  return document(fields);
}

std::string prediction_json(const analysis::Prediction& prediction, const analysis::PredictionRequest& request,
                            const std::vector<FileGap>& gaps) {
  Json sites = Json::array();
  for (const analysis::Term& term : prediction.terms) {
    if (sites.size() == kAnalysisSites) break;
    const analysis::Run::Holder site = term.site.value_or(analysis::Run::Holder());
    sites.push_back({{"function", or_null(site.function)},
                     {"file", or_null(site.file)},
                     {"line", or_null(site.line)},
                     {"model", term.model},
                     {"bytes", term.bytes}});
  }
  const auto& fits = prediction.largest_that_fits;
  const auto& odd = prediction.left_out;
  return document(
      {{"verdict", gaps.empty() ? "predicted" : "incomplete"},
       {"param", request.parameter},
       {"model", prediction.model},
       {"at", prediction.at.size},
       {"size", prediction.at.ranks},
       {"peak", prediction.peak},
       {"low", prediction.low},
       {"high", prediction.high},
       {"limit", or_null(prediction.limit)},
       {"largest_that_fits", fits ? Json(fits->size) : Json()},
       {"largest_that_fits_low", fits ? Json(fits->low) : Json()},
       {"largest_that_fits_high", fits ? or_null(fits->high) : Json()},
       {"largest_that_fits_withheld", prediction.is_withheld},
       {"left_out",
        odd ? Json{{"file", odd->file}, {"at", odd->size}, {"peak", odd->peak}, {"expected", odd->expected}} : Json()},
       {"gaps", of_gaps(gaps)},
       {"scaling", of_trends(prediction.trends, prediction.at.ranks)},
       {"sites", std::move(sites)}});
}

std::string stacks_json(const std::vector<analysis::ThreadGroup>& groups, const Report* report) {
  Json list = Json::array();
  for (const analysis::ThreadGroup& group : groups) {
    list.push_back({{"ranks", group.ranks},
                    {"main", group.is_main},
                    {"threads", group.threads},
                    {"stack", of_frames(group.frames)}});
  }
  Json fields{{"stacks", std::move(list)}};
  if (report != nullptr) fields.update(of_device_calls(*report));
  fields.erase("copies");
  return document(fields);
}

}  // namespace memtrace::cli
