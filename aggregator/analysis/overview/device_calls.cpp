#include "aggregator/analysis/overview/device_calls.h"

#include <algorithm>

namespace memtrace::analysis {
namespace {

auto line_of(const Site& site) {
  const NamedFrame& at = site.at;
  return std::tuple(at.function, at.module_path, at.line, at.function.empty() ? at.offset : 0);
}

void add_rank(std::vector<int>& ranks, int rank) {
  if (ranks.empty() || ranks.back() != rank) ranks.push_back(rank);
}

bool is_alike(const ReportedCall& a, const ReportedCall& b) {
  const auto fault = [](const CallPointer& pointer) {
    return std::tuple(pointer.block.has_value(), pointer.end->is_freed, pointer.overrun() > 0);
  };
  return a.call->call == b.call->call && line_of(a.site) == line_of(b.site) &&
         std::ranges::equal(a.pointers, b.pointers, {}, fault, fault);
}

void add_calls(int rank, const Process& process, const Sites& sites, DeviceCalls& found) {
  const std::vector<CallEnd>& rows = process.tables.call_ends;
  for (auto row = rows.begin(); row != rows.end();) {
    ReportedCall call{{}, &*row, sites.site_of(row->stack, MemoryKind::device), {}};
    for (; row != rows.end() && row->number == call.call->number; ++row) {
      if (!row->role.empty())
        call.pointers.push_back(
            {&*row, row->block_size ? std::optional(sites.site_of(row->block_stack, row->block_kind)) : std::nullopt});
    }
    std::vector<ReportedCall>& list = call.call->is_pending ? found.pending : found.bad_copies;
    auto kept = std::ranges::find_if(list, [&](const ReportedCall& other) { return is_alike(call, other); });
    if (kept == list.end()) kept = list.insert(kept, call);
    add_rank(kept->ranks, rank);
    kept->count += call.call->count;
    kept->age_s = std::max(kept->age_s, process.facts.end_s - call.call->time_s);
  }
}

}  // namespace

DeviceCalls device_calls_of(const Job& job, const Sites& sites) {
  DeviceCalls found;
  std::map<FrameId, Site> by_stack;
  std::map<std::pair<decltype(line_of({})), std::string_view>, std::size_t> places;
  for (const auto& [number, rank] : job.ranks) {
    for (const auto& [id, process] : rank.processes) {
      add_calls(number, process, sites, found);
      for (const Copies& row : process.tables.copies) {
        if (!by_stack.contains(row.stack)) by_stack.emplace(row.stack, sites.site_of(row.stack, MemoryKind::device));
        const Site& site = by_stack.at(row.stack);
        const auto [place, is_new] = places.try_emplace({line_of(site), row.direction}, found.copies.size());
        if (is_new) found.copies.push_back({site, {row.stack, row.direction}});
        CopySite& copies = found.copies[place->second];
        add_rank(copies.site.ranks, number);
        copies.sum.count += row.count;
        copies.sum.bytes += row.bytes;
        copies.sum.seconds += row.seconds;
      }
    }
  }
  std::ranges::stable_sort(found.copies, std::greater(), [](const CopySite& each) { return each.sum.bytes; });
  std::ranges::stable_sort(found.bad_copies, {}, [](const ReportedCall& each) { return each.call->time_s; });
  std::ranges::stable_sort(found.pending, {}, [](const ReportedCall& each) { return each.ranks.size(); });
  return found;
}

std::vector<Share> sites_on_device(const Job& job, const Sites& sites, const std::vector<int>& ranks,
                                   std::string_view device, Bytes DeviceShare::*figure) {
  std::map<std::size_t, Bytes> held;
  for (const int number : ranks) {
    if (!job.ranks.contains(number)) continue;
    for (const auto& [id, process] : job.ranks.at(number).processes) {
      for (const DeviceShare& share : process.tables.device_shares) {
        const auto site = share.device == device ? sites.id_of(share.stack, share.kind) : std::nullopt;
        if (site) held[*site] += share.*figure;
      }
    }
  }
  return largest_shares(held, SIZE_MAX);
}

}  // namespace memtrace::analysis
