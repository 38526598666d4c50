#include "agent/ledger/device_reading.h"

#include <algorithm>

namespace memtrace::agent {
namespace {

constexpr double kPendingAfterS = 1;

template <typename Names, typename Enum>
const char* name_in(const Names& names, Enum value) {
  return names.at(static_cast<std::size_t>(value));
}

void add_call(const LedgerReader& ledger, const layout::DeviceCall& call, bool is_pending, ProcessRecord& record) {
  const std::vector<Usage>& usage = record.usage;
  if (!ledger.row_of(std::max({call.stack, call.ends[0].block_stack, call.ends[1].block_stack}))) return;
  const auto usage_of = [&](std::uint32_t slot) -> const Usage& { return usage[ledger.row_of(slot).value_or(0)]; };
  std::vector<CallEnd>& rows = record.tables.call_ends;
  const CallEnd bare{.number = rows.empty() ? 0 : rows.back().number + 1,
                     .is_pending = is_pending,
                     .call = std::string(text_in(call.name)),
                     .stack = usage_of(call.stack).stack,
                     .thread = call.thread,
                     .time_s = seconds(call.began_ns),
                     .count = call.count};
  if (call.ends[0].address == 0 && call.ends[1].address == 0) rows.push_back(bare);
  const auto bounded = [](std::uint64_t bytes) {
    return static_cast<Bytes>(std::min<std::uint64_t>(bytes, INT64_MAX / 4));
  };
  for (const layout::Pointee& end : call.ends) {
    if (end.address == 0) continue;
    CallEnd& row = rows.emplace_back(bare);
    row.role = &end != call.ends.data() ? "source" : call.ends[1].extent != 0 ? "destination" : "pointer";
    row.address = static_cast<std::int64_t>(end.address);
    row.extent = bounded(end.extent);
    if (end.block_size == 0) continue;
    row.block_size = bounded(end.block_size);
    row.offset = bounded(end.offset);
    row.block_stack = usage_of(end.block_stack).stack;
    row.block_kind = usage_of(end.block_stack).kind;
    row.is_freed = end.freed != 0;
  }
}

}  // namespace

void read_devices(const LedgerReader& ledger, ProcessRecord& record, double now_s) {
  const layout::Header& header = ledger.header();
  const auto pages = ledger.pages_at<layout::DevicePages>(header.device_pages_offset);
  if (!pages) return;
  ProcessTables& tables = record.tables;
  const std::vector<Usage>& usage = record.usage;

  tables.device_uses.clear();
  for (const layout::Device& device : pages->devices) {
    if (device.id[0] == '\0') continue;
    tables.device_uses.push_back({id_of(device), layout::kDrivers.at(static_cast<std::size_t>(device.driver)).name,
                                  std::string(text_in(device.name)),
                                  device.total > 0 ? std::optional(sane_level(device.total)) : std::nullopt,
                                  sane_level(device.live), sane_level(device.peak)});
  }
  // Stacks that are folded into one row have one share.
  tables.device_shares.clear();
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::size_t> shares;
  for (const auto& share : ledger.records_of<layout::DeviceShare>()) {
    const auto row = ledger.row_of(share.stack);
    if (!row) break;
    const auto [index, is_new] = shares.try_emplace({*row, share.device}, tables.device_shares.size());
    if (is_new)
      tables.device_shares.push_back(
          {id_of(pages->devices.at(share.device)), usage[*row].stack, usage[*row].kind, 0, 0});
    auto& sum = tables.device_shares[index->second];
    sum.live = sane_level(sum.live + sane_level(share.live));
    sum.peak = sane_level(sum.peak + sane_level(share.peak));
  }
  tables.driver_components.clear();
  for (const layout::DriverComponent& part : pages->components) {
    if (part.name[0] == '\0' || part.peak > INT64_MAX || part.bytes > INT64_MAX || (part.bytes | part.peak) == 0)
      continue;
    tables.driver_components.push_back({id_of(pages->devices.at(pages->components_device)),
                                        std::string(text_in(part.name)), static_cast<Bytes>(part.bytes),
                                        static_cast<Bytes>(part.peak)});
  }
  tables.copies.clear();
  for (const auto& sum : ledger.records_of<layout::CopySum>()) {
    const auto row = ledger.row_of(sum.stack);
    if (!row) break;
    tables.copies.push_back(
        {usage[*row].stack, name_in(layout::kDirectionNames, sum.direction), sum.count, sum.bytes, seconds(sum.ns)});
  }
  tables.call_ends.clear();
  for (const layout::DeviceCall& call : pages->bad_copies) {
    if (call.began_ns != 0) add_call(ledger, call, false, record);
  }
  for (const layout::DeviceCall& call : pages->in_flight) {
    if (call.began_ns != 0 && seconds(call.began_ns) < now_s - kPendingAfterS) add_call(ledger, call, true, record);
  }
}

}  // namespace memtrace::agent
