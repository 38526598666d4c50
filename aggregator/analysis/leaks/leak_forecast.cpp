#include "aggregator/analysis/leaks/leak_forecast.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/layout/mpi_libraries.h"

namespace memtrace::analysis {
namespace {

// 0 if it is unknown. An older file does not say, but its first frame is the call that made them, in MPI's library.
std::int64_t most_communicators(const Leak& leak, const Job& job) {
  if (const auto recorded = job.ranks.at(leak.ranks.front()).facts.max_communicators) return *recorded;
  const layout::MpiLibrary* library = layout::mpi_of_file(leak.stack.frames.front().module());
  return library == nullptr || library->is_told_by_file ? 0 : library->communicators;
}

bool makes_communicators(const Leak& leak, const Site& site) {
  if (site.is_in_bytes() || leak.stack.frames.empty()) return false;
  const std::string_view call = leak.stack.frames.front().function;
  const auto has = [&](std::string_view part) { return call.find(part) != std::string_view::npos; };
  return (has("_Comm_") && !has("group") && !has("get_info")) || has("_Comm_create_") || has("_Cart_") ||
         has("raph_create") || has("_Intercomm_");
}

struct Rates {
  std::map<std::string_view, double> by_host;
  std::map<int, double> by_rank;

  void add(const Leak& leak, const Job& job) {
    for (std::size_t i = 0; i < leak.ranks.size(); ++i) {
      by_host[job.ranks.at(leak.ranks[i]).host] += leak.rates[i];
      by_rank[leak.ranks[i]] += leak.rates[i];
    }
  }
};

class Forecaster {
 public:
  Forecaster(const Job& job, const Overview& overview, const Sites& sites) : job_(job), sites_(sites) {
    for (const DeviceOverview& device : overview.devices) devices_[{device.host, device.id}] = &device;
    for (const NodeOverview& node : overview.nodes) nodes_[node.host] = &node;
  }

  // On the leak's own nodes and ranks, at these rates or its own, whichever are higher.
  [[nodiscard]] std::optional<Leak::Forecast> soonest(const Leak& leak, Rates rates) const {
    Rates own;
    own.add(leak, job_);
    std::optional<Leak::Forecast> best;
    const auto consider = [&](std::int64_t limit, std::int64_t used, double rate, LimitSource source,
                              std::string_view host) {
      if (limit <= 0 || rate <= 0) return;
      const double seconds = std::max(0.0, static_cast<double>(limit - used) / rate);
      if (!best || seconds < best->seconds) best = {seconds, limit, source, std::string(host)};
    };
    if (leak.site && is_on_device(sites_[*leak.site].kind)) {
      // Managed memory spills to the host, so no device bounds it.
      if (sites_[*leak.site].kind == MemoryKind::managed) return best;
      for (const auto& [device, rate] : rates_by_device(leak))
        consider(device->total.value_or(0), std::max(device->peak.value_or(0), device->asked()), rate,
                 LimitSource::device, device->host);
      return best;
    }
    for (const auto& [host, rate] : own.by_host) {
      const NodeOverview& node = *nodes_.at(host);
      consider(node.limits.limit, std::max(node.peak.bytes, node.limits.used.value_or(0)),
               std::max(rate, rates.by_host[host]), node.limits.source, host);
    }
    for (const auto& [number, rate] : own.by_rank) {
      const Rank& rank = job_.ranks.at(number);
      consider(rank.limits().address_limit.value_or(0), rank.main().facts.peak_virtual.value_or(0),
               std::max(rate, rates.by_rank[number]), LimitSource::rlimit, rank.host);
    }
    if (leak.site && makes_communicators(leak, sites_[*leak.site])) {
      consider(most_communicators(leak, job_), leak.count / std::ssize(leak.ranks), leak.count_per_s,
               LimitSource::communicators, leak.hosts.front());
    }
    return best;
  }

 private:
  // Each rank's growth is put on the device where the site holds most.
  [[nodiscard]] std::map<const DeviceOverview*, double> rates_by_device(const Leak& leak) const {
    std::map<const DeviceOverview*, double> rates;
    for (std::size_t i = 0; i < leak.ranks.size(); ++i) {
      const Rank& rank = job_.ranks.at(leak.ranks[i]);
      const DeviceShare* largest = nullptr;
      for (const auto& [id, process] : rank.processes) {
        for (const DeviceShare& share : process.tables.device_shares) {
          if (sites_.id_of(share.stack, share.kind) == leak.site && (largest == nullptr || share.peak > largest->peak))
            largest = &share;
        }
      }
      const auto device = largest == nullptr ? devices_.end() : devices_.find({rank.host, largest->device});
      if (device != devices_.end()) rates[device->second] += leak.rates[i];
    }
    return rates;
  }

  const Job& job_;
  const Sites& sites_;
  std::map<std::string_view, const NodeOverview*> nodes_;
  std::map<std::pair<std::string_view, std::string_view>, const DeviceOverview*> devices_;
};

}  // namespace

void forecast_and_sort(std::vector<Leak>& leaks, const Job& job, const Overview& overview, const Sites& sites) {
  const auto is_in_pool = [&](const Leak& leak) { return leak.site && sites[*leak.site].kind == MemoryKind::pool; };
  const Forecaster forecaster(job, overview, sites);
  Rates all;
  for (const Leak& leak : leaks) {
    if (!is_in_pool(leak) && !(leak.site && is_on_device(sites[*leak.site].kind))) all.add(leak, job);
  }
  std::vector<std::pair<std::pair<double, double>, Leak>> ranked;
  for (Leak& leak : leaks) {
    leak.forecast = forecaster.soonest(leak, all);
    const auto alone = forecaster.soonest(leak, {});
    // A pool's leak explains that of the memory under it, so it goes ahead of one of its own size.
    const double urgency = is_in_pool(leak) ? 2 : 1;
    const double rate = std::accumulate(leak.rates.begin(), leak.rates.end(), 0.0);
    ranked.emplace_back(std::pair(alone ? alone->seconds / urgency : INFINITY, -rate * urgency), std::move(leak));
  }
  std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return entry.first; });
  std::ranges::transform(ranked, leaks.begin(), [](auto& entry) { return std::move(entry.second); });
}

}  // namespace memtrace::analysis
