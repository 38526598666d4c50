#include "agent/rank/scan_tables.h"

namespace memtrace::agent {
namespace {

constexpr std::size_t kMostScans = 64;

void drop_holdings(ProcessTables& tables, bool at_end) {
  std::vector<Holding> holdings;
  std::vector<HolderLink> links;
  auto link = tables.holder_links.begin();
  for (std::int64_t index = 0; index < std::ssize(tables.holdings); ++index) {
    const bool stays = tables.scans[tables.holdings[index].scan].at_end != at_end;
    for (; link != tables.holder_links.end() && link->holding == index; ++link) {
      if (stays) links.emplace_back(*link).holding = std::ssize(holdings);
    }
    if (stays) holdings.push_back(tables.holdings[index]);
  }
  tables.holdings = std::move(holdings);
  tables.holder_links = std::move(links);
}

void drop_oldest_unused_scan(ProcessTables& tables) {
  std::int64_t oldest = 0;
  while (std::ranges::count(tables.holdings, oldest, &Holding::scan) > 0) ++oldest;
  tables.scans.erase(tables.scans.begin() + oldest);
  for (Holding& holding : tables.holdings) holding.scan -= holding.scan > oldest ? 1 : 0;
}

}  // namespace

void add_scan(ProcessTables& tables, const wire::ScanResult& result, Moment time_s, bool at_end,
              const KeyOfSlot& key_of_slot) {
  if (!result.holdings().empty()) drop_holdings(tables, at_end);
  if (tables.scans.size() == kMostScans) drop_oldest_unused_scan(tables);
  tables.scans.push_back({time_s, result.pause_s(), result.read(), at_end, result.problem()});
  for (const wire::ScanResult::Holding& found : result.holdings()) {
    const auto key = key_of_slot(found.stack());
    if (!key) continue;
    for (const wire::ScanResult::Link& link : found.chain()) {
      const UsageKey made = (link.has_stack() ? key_of_slot(link.stack()) : std::nullopt).value_or(UsageKey());
      tables.holder_links.push_back({std::ssize(tables.holdings), enum_from<LinkKind>(link.link()), link.name(),
                                     link.owner(), made.stack, made.kind, link.size(), link.count()});
    }
    tables.holdings.push_back({std::ssize(tables.scans) - 1, key->stack, key->kind, found.lost(), found.held(),
                               found.unknown(), found.by_chain()});
  }
}

}  // namespace memtrace::agent
