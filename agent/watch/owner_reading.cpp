#include "agent/watch/owner_reading.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/account/division.h"

namespace memtrace::agent {
namespace {

constexpr Bytes kNotableHoles = 4 << 20;

// What tells a fork from a new program: an exec places both anew, unless it is of the same file with no randomness.
using Likeness = std::array<std::uint64_t, 3>;

Likeness likeness_of(const std::vector<proc::Area>& areas) {
  const auto stack = std::ranges::find(areas, "[stack]", &proc::Area::path);
  return {areas.front().start, areas.front().inode, stack == areas.end() ? 0 : stack->end};
}

struct Member {
  ProcessWatch* watch;
  const Member* parent;  // that it is a fork of
  Likeness likeness;
  Kinship kinship = Kinship::alone;
  std::vector<PlacedBlock> large{};  // with those that it has inherited
  Bytes pool = 0;
};

std::vector<Member> members_of(const std::vector<ProcessWatch*>& processes) {
  std::vector<Member> members;
  members.reserve(processes.size());
  for (ProcessWatch* watch : processes) members.push_back({watch, nullptr, {}});
  const auto likeness = [](Member& member) {
    if (member.likeness != Likeness{}) return member.likeness;
    const std::vector<proc::Area> areas = proc::parse_areas(member.watch->probe().read("maps"));
    return member.likeness = areas.empty() ? Likeness{} : likeness_of(areas);
  };
  for (auto child = members.begin(); child != members.end(); ++child) {
    const auto parent = std::ranges::find(members.begin(), child, child->watch->facts().parent_pid,
                                          [](const Member& each) { return each.watch->facts().pid; });
    const layout::Header* header = child->watch->header();
    if (parent == child || (header != nullptr && header->forked == 0) || likeness(*parent) != likeness(*child))
      continue;
    child->parent = &*parent;
    child->kinship = Kinship::child;
    if (parent->kinship == Kinship::alone) parent->kinship = Kinship::parent;
  }
  return members;
}

void add_ledger(ProcessWatch& watch, ProcessView& view) {
  LedgerReader* ledger = watch.ledger();
  if (ledger == nullptr) return;
  view.usage = watch.record().usage;
  view.large = ledger->large_blocks(watch.record().usage);
  view.started_threads = ledger->started_threads(watch.record().usage);
  view.pinned_by = ledger->largest_pin(watch.record().usage);
  view.own = watch.facts().own_bytes;
}

// Blocks that are still there tell more than what was carried forward of them.
void keep_measured(ProcessWatch& watch, const Residency& blocks) {
  std::vector<Residency>& stored = watch.record().tables.residency;
  std::erase_if(
      stored, [&](const Residency& row) { return key_of(row) == key_of(blocks) && row.requested <= blocks.requested; });
  keep_residency(watch.measured_residency(), blocks);
  for (const Residency& row : watch.measured_residency()) {
    if (key_of(row) == key_of(blocks)) keep_residency(stored, row);
  }
}

}  // namespace

OwnerReader::Result OwnerReader::read(const std::vector<ProcessWatch*>& processes, RamFiles& ram_files, double now_s) {
  Result result;
  result.reading.time_s = now_s;
  std::map<const Member*, Bytes> kin_shares;  // by the first of each family
  std::vector<Member> members = members_of(processes);
  for (Member& member : members) {
    ProcessWatch& watch = *member.watch;
    ProcessView view{proc::parse_areas(watch.probe().read("smaps")), {}, member.kinship};
    watch.settle_ledger(now_s);
    watch.look();
    if (view.areas.empty() || !watch.status().memory) continue;
    view.roles = roles_of(view.areas, ram_files.devices(watch.probe()));
    view.threads = watch.status().threads;
    view.before_attach = member.parent == nullptr ? watch.facts().baseline : 0;
    add_ledger(watch, view);
    if (member.parent != nullptr)
      std::tie(view.inherited, view.inherited_pool) = std::tie(member.parent->large, member.parent->pool);
    const os::Descriptor pagemap = watch.probe().open("pagemap");
    view.pages_in = [&](std::uint64_t start, std::uint64_t end, proc::Pages which) {
      return proc::resident_in(pagemap, start, end, which);
    };
    view.static_data_of = [&](const proc::Area& area) -> const StaticData& {
      return static_data_.of(fmt::format("/proc/{}/root", watch.facts().pid), area.path, area.inode);
    };
    Division division = divide(view);
    const proc::PageTotals totals = totals_of(view.areas, view.roles);
    // It may have let go of much meanwhile, and then its areas are not those of its ledger.
    const auto after = watch.probe().status().memory;
    if (!after || after->rss < totals.rss / 10 * 9 - kNotableHoles) continue;

    member.large = std::move(view.inherited);
    member.large.insert(member.large.end(), view.large.begin(), view.large.end());
    member.pool = std::max(division.pool, view.inherited_pool);
    const Member* first = &member;
    while (first->parent != nullptr) first = first->parent;
    kin_shares[first] += division.kin_share;

    Bytes holes = 0;
    for (const auto& [key, held] : division.account) {
      holes += key.owner == OwnerKind::allocator ? held.resident : 0;
      result.own[watch.id()] += key.owner == OwnerKind::memtrace ? held.resident : 0;
    }
    if (holes >= kNotableHoles && watch.ledger() != nullptr) watch.ledger()->ask_for_pins();
    for (const Residency& blocks : division.residency) keep_measured(watch, blocks);
    result.totals[watch.id()] = totals;
    result.reading.swap += division.swap;
    result.reading.huge_pages += division.huge_pages;
    result.reading.huge_pool += after->huge_pool;
    RankReading::OfProcess& read = result.reading.processes[watch.id()];
    read.account = std::move(division.account);
    for (const Usage& usage : view.usage) read.live.push_back(usage.live);
  }

  // Pages that only the children still share are what their parent's writes have left them.
  for (const auto& [first, share] : kin_shares) {
    const auto read = result.reading.processes.find(first->watch->id());
    if (share > 0 && read != result.reading.processes.end())
      read->second.account[{OwnerKind::copy_on_write}].resident += share;
  }
  return result;
}

}  // namespace memtrace::agent
