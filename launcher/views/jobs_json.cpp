#include "launcher/views/jobs_view.h"
#include "launcher/views/json.h"

namespace memtrace::cli {
namespace {

using namespace json;

Json of_origin(const analysis::Origin& origin) {
  Json object = of_place(origin.place);
  object["owner"] = origin.owner.empty() ? "site" : origin.owner;
  return object;
}

Json of_charge(const std::optional<analysis::Charge>& charge) {
  const auto hours = [&](double analysis::Charge::*figure) {
    return charge ? Json(analysis::gib_hours(*charge.*figure)) : Json();
  };
  return {{"asked_gib_hours", hours(&analysis::Charge::asked)},
          {"used_gib_hours", hours(&analysis::Charge::used)},
          {"wasted_gib_hours", hours(&analysis::Charge::wasted)}};
}

Json of_verdicts(const analysis::VerdictCounts& counts) {
  Json object;
  for (std::size_t verdict = 0; verdict < counts.size(); ++verdict)
    object[analysis::kJobVerdictNames[verdict]] = counts[verdict];
  return object;
}

Json files_of(const analysis::ManyJobs& many, const std::vector<std::size_t>& jobs) {
  Json files = Json::array();
  for (const std::size_t index : jobs) files.push_back(many.jobs[index].file);
  return files;
}

Json of_digest(const analysis::JobDigest& job) {
  return {{"file", job.file},
          {"command", job.command},
          {"program", job.program},
          {"user", job.user},
          {"tags", job.tags},
          {"id", job.id},
          {"array", or_null(job.array)},
          {"task", or_null(job.task)},
          {"started_unix_s", job.started_unix_s},
          {"duration_s", job.duration_s},
          {"size", job.size},
          {"nodes", job.nodes},
          {"verdict", name_of(job.verdict)},
          {"leak_verdict", job.leak_verdict},
          {"oom_verdict", job.oom_verdict},
          {"collection", name_of(job.collection)},
          {"remark", or_null(job.remark)},
          {"peak", or_null(job.peak)},
          {"limit", or_null(job.limit)},
          {"requested", or_null(job.requested)},
          {"recommended_mem", or_null(job.recommended_mem)},
          {"recommended_mem_per_cpu", or_null(job.recommended_mem_per_cpu)},
          {"cpus", or_null(job.cpus)}};
}

Json of_group(const analysis::ManyJobs& many, const analysis::JobGroup& group) {
  return {{"program", group.program},
          {"user", group.user},
          {"tags", group.tags},
          {"arrays", group.arrays},
          {"files", files_of(many, group.jobs)},
          {"verdicts", of_verdicts(group.verdicts)},
          {"median_peak", or_null(group.median_peak)},
          {"peak", or_null(group.peak)},
          {"requested", or_null(group.requested)},
          {"recommended_mem", or_null(group.recommended_mem)},
          {"recommended_mem_per_cpu", or_null(group.recommended_mem_per_cpu)},
          {"at_least", group.at_least},
          {"recommended_mem_without_leaks", or_null(group.recommended_mem_without_leaks)}};
}

Json of_finding(const analysis::ManyJobs& many, const analysis::Finding& finding) {
  Json object = of_origin(*finding.origin);
  object.update({{"files", files_of(many, finding.jobs)}, {"users", finding.users}, {"programs", finding.programs}});
  return object;
}

Json of_move(const analysis::ManyJobs& many, const analysis::PeakMove& move) {
  Json sites = Json::array();
  for (const auto& [origin, before, after] : move.parts)
    sites.emplace_back(of_origin(*origin)).update({{"before", before}, {"after", after}});
  const analysis::JobDigest& from = many.jobs[move.from];
  const analysis::JobDigest& to = many.jobs[move.to];
  return {{"program", to.program},        {"from", from.file},         {"file", to.file},
          {"before", or_null(from.peak)}, {"after", or_null(to.peak)}, {"sites", std::move(sites)}};
}

Json of_account(const analysis::Account& account) {
  Json object{{"user", or_null(account.user)}, {"program", or_null(account.program)},
              {"jobs", account.jobs},          {"verdicts", of_verdicts(account.verdicts)},
              {"peak", or_null(account.peak)}, {"jobs_with_request", account.with_request}};
  object.update(of_charge(account.with_request > 0 ? std::optional(account.charge) : std::nullopt));
  return object;
}

template <typename Item, typename Convert>
Json array_of(const std::vector<Item>& items, Convert convert) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

}  // namespace

std::string jobs_json(const analysis::ManyJobs& many) {
  Json fields;
  Json& jobs = fields["jobs"] = array_of(many.jobs, of_digest);
  for (std::size_t index = 0; index < jobs.size(); ++index) jobs[index].update(of_charge(many.accounts.of_jobs[index]));
  fields["groups"] = array_of(many.groups, [&](const auto& group) { return of_group(many, group); });
  fields["leaks"] = array_of(many.leaks, [&](const analysis::Finding& leak) {
    Json object = of_finding(many, leak);
    object.update({{"cause", or_null(leak.origin->cause)}, {"live", leak.bytes}, {"bytes_per_s", leak.bytes_per_s}});
    return object;
  });
  fields["deaths"] = array_of(many.deaths, [&](const auto& death) { return of_finding(many, death); });
  fields["moves"] = array_of(many.moves, [&](const auto& move) { return of_move(many, move); });
  fields["total"] = of_account(many.accounts.total);
  fields["users"] = array_of(many.accounts.users, of_account);
  fields["programs"] = array_of(many.accounts.programs, of_account);
  fields["user_programs"] = array_of(many.accounts.both, of_account);
  fields["unreadable"] = array_of(many.unreadable, [](const auto& file) {
    return Json{{"file", file.file}, {"error", file.error}};
  });
  return document(fields);
}

}  // namespace memtrace::cli
