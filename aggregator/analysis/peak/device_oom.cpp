#include "aggregator/analysis/peak/device_oom.h"

#include <algorithm>

#include "aggregator/analysis/overview/device_calls.h"

namespace memtrace::analysis {
namespace {

// Far more than a context and its code take.
constexpr Bytes kOverheadOfRank = Bytes{2} << 30;
// A monitor reads at least this often.
constexpr double kStaleAfterS = 6;

bool saw_every_call(const Job& job) {
  return std::ssize(job.ranks) == job.facts.size && job.facts.mode != Mode::attach &&
         std::ranges::all_of(job.ranks, [](const auto& rank) { return rank.second.tables.pauses.empty(); });
}

}  // namespace

void explain_device_refusal(const Job& job, const Overview& overview, const Sites& sites, Oom& oom) {
  const Failure& failure = *oom.fatal->failure;
  const std::string& host = job.ranks.at(oom.fatal->rank).host;
  oom.verdict = Oom::Verdict::device;
  oom.ranks_counted = {oom.fatal->rank};
  const auto device = std::ranges::find_if(
      overview.devices, [&](const DeviceOverview& each) { return each.host == host && each.id == failure.device; });
  if (device == overview.devices.end()) return;
  oom.device = &*device;
  oom.ranks_counted = device->ranks;
  oom.limit = failure.device_total ? failure.device_total : device->total;
  oom.limit_source = oom.limit ? LimitSource::device : LimitSource::unknown;
  oom.used = failure.device_free && oom.limit ? *oom.limit - *failure.device_free : device->peak;

  // A process that is on its way out frees the memory that was to blame.
  Bytes asked = 0;
  Bytes outside = 0;
  bool has_let_go = false;
  for (const Tenant& tenant : device->tenants) {
    if (tenant.rank) {
      const bool failed = tenant.pid == oom.process->facts.pid;
      asked += failed ? failure.device_live.value_or(0) : tenant.live < tenant.peak / 2 ? tenant.peak : tenant.live;
      has_let_go = has_let_go || (failed && tenant.live < failure.device_live.value_or(0) / 2);
    } else if (tenant.counted && tenant.counted_s > failure.time_s - kStaleAfterS) {
      oom.outsiders.push_back({tenant.pid, std::string(tenant.command), *tenant.counted});
      outside += *tenant.counted;
    }
  }
  std::ranges::stable_sort(oom.outsiders, std::greater(), &Neighbour::anonymous);
  oom.sites =
      sites_on_device(job, sites, device->ranks, device->id, has_let_go ? &DeviceShare::peak : &DeviceShare::live);
  if (oom.used) oom.unaccounted = std::max<Bytes>(0, *oom.used - asked - outside);

  // Without the driver's pids, it is another process's only if it is too much to be the job's own overhead.
  const Bytes unnamed = oom.unaccounted.value_or(0) - kOverheadOfRank * std::ssize(device->ranks);
  const bool has_pids =
      std::ranges::any_of(device->tenants, [](const Tenant& each) { return each.counted.has_value(); });
  if (!has_pids && saw_every_call(job)) outside = unnamed;
  const bool would_have_fit =
      oom.limit && static_cast<double>(*oom.limit - oom.used.value_or(0) + outside) >= failure.size;
  const bool is_foreign =
      std::ssize(job.ranks) == job.facts.size ||
      std::ranges::count(oom.outsiders, oom.process->facts.command.substr(0, 15), &Neighbour::command) == 0;
  if (outside > asked && would_have_fit && is_foreign) oom.verdict = Oom::Verdict::other_process;
}

}  // namespace memtrace::analysis
