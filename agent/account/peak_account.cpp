#include "agent/account/peak_account.h"

#include <algorithm>

namespace memtrace::agent {
namespace {

constexpr std::size_t kMostOwners = 64;
constexpr Bytes kLeastListed = 32 << 10;
constexpr Bytes kFurthestTrend = 4;  // times an owner's last rise

Bytes Breakdown::*part_of(const OwnerKey& key, bool is_main) {
  switch (key.owner) {
    case OwnerKind::copy_on_write:
      return &Breakdown::copied;
    case OwnerKind::files_in_ram:
      return &Breakdown::files_in_ram;
    case OwnerKind::page_tables:
      return &Breakdown::page_tables;
    case OwnerKind::file:
      return &Breakdown::reclaimable;
    case OwnerKind::memtrace:
      return &Breakdown::own;
    default:
      if (!is_main) return &Breakdown::others;
  }
  switch (key.owner) {
    case OwnerKind::site:
      return key.is_shared ? &Breakdown::shared : key.kind == MemoryKind::heap ? &Breakdown::heap : &Breakdown::mapped;
    case OwnerKind::static_data:
      return &Breakdown::static_data;
    case OwnerKind::thread_stacks:
      return &Breakdown::stacks;
    case OwnerKind::code:
      return &Breakdown::files;
    case OwnerKind::shared:
      return &Breakdown::shared;
    case OwnerKind::allocator:
      return &Breakdown::allocator;
    case OwnerKind::before_attach:
      return &Breakdown::before_attach;
    default:
      return &Breakdown::unknown;
  }
}

// Owners that may have taken more pages, each with the most that it can have.
using Claims = std::vector<std::pair<Held*, Bytes>>;

// The small claims are met in full, since it is the large blocks that are left untouched.
void grant(Claims claims, Bytes& gap) {
  std::erase_if(claims, [](const auto& claim) { return claim.second <= 0; });
  std::ranges::stable_sort(claims, {}, &Claims::value_type::second);
  for (std::size_t index = 0; index < claims.size() && gap > 0; ++index) {
    const Bytes granted = std::min(claims[index].second, gap / static_cast<Bytes>(claims.size() - index));
    claims[index].first->resident += granted;
    gap -= granted;
  }
}

// In proportion.
void share_out(const Claims& claims, Bytes& gap) {
  double sum = 0;
  for (const auto& [held, most] : claims) sum += static_cast<double>(std::max<Bytes>(most, 0));
  const double share = std::clamp(static_cast<double>(gap) / std::max(sum, 1.0), 0.0, 1.0);
  for (const auto& [held, most] : claims) {
    const auto granted = std::min(static_cast<Bytes>(static_cast<double>(most) * share), gap);
    if (granted <= 0) continue;
    held->resident += granted;
    gap -= granted;
  }
}

// Takes off what its sites have freed since the reading, and claims what they have asked for.
void follow_ledger(const ProcessRecord& process, const std::vector<Bytes>& then, double read_s, Account& account,
                   Claims& claims) {
  for (std::size_t row = 0; row < process.usage.size(); ++row) {
    const Usage& usage = process.usage[row];
    if (usage.kind != MemoryKind::heap && usage.kind != MemoryKind::mapped && usage.kind != MemoryKind::shared)
      continue;
    const Bytes level = process.facts.peaks[index_of(usage.kind)].at_s > read_s ? usage.at_peak : usage.live;
    const Bytes before = row < then.size() ? then[row] : 0;
    if (level == before) continue;
    const bool is_lesser = std::max(level, before) < kLeastListed;
    Held& held = account[{
        OwnerKind::site, is_lesser ? kRootFrame : usage.stack, usage.kind, {}, {}, usage.kind == MemoryKind::shared}];
    held.requested = std::max<Bytes>(0, held.requested + level - before);
    if (level > before) claims.emplace_back(&held, level - before);
    held.is_measured = false;
    if (level < before && !is_lesser) held.resident = std::min(held.resident, level);
  }
}

// What has been loaded since the reading goes to the process that had most.
void claim_code(std::map<ProcessId, Account>& accounts, Bytes code, Claims& claims) {
  Account* largest = nullptr;
  Bytes most = -1;
  for (auto& [id, account] : accounts) {
    Bytes own = 0;
    for (const auto& [key, held] : account) own += key.owner == OwnerKind::code ? held.resident : 0;
    code -= own;
    if (own > most) std::tie(most, largest) = std::pair(own, &account);
  }
  if (largest != nullptr && code > 0) claims.emplace_back(&(*largest)[{OwnerKind::code}], code);
}

Account sum_of(const std::map<ProcessId, Account>& accounts) {
  Account sum;
  for (const auto& [id, account] : accounts) {
    for (const auto& [key, held] : account) sum[key].add(held);
  }
  return sum;
}

}  // namespace

PeakAccount::PeakAccount(RankRecord& record)
    : record_(record), history_(static_cast<std::size_t>(record.budget().buckets) / 8) {}

PeakAccount::Accounts PeakAccount::carry(Bytes wanted, const RankNow& now) const {
  Accounts accounts;
  Claims asked;
  Claims rising;
  const RankReading::OfProcess unread;
  for (const ProcessId id : now.processes) {
    const auto read = latest_.processes.find(id);
    const RankReading::OfProcess& then = read == latest_.processes.end() ? unread : read->second;
    Account& account = accounts[id] = then.account;
    follow_ledger(record_.processes.at(id), then.live, latest_.time_s, account, asked);
    const auto earlier = earlier_.find(id);
    for (auto& [key, held] : account) {
      if (!is_needed(key.owner) || key.owner == OwnerKind::code || key.owner == OwnerKind::before_attach) continue;
      const auto was = then.account.find(key);
      if (was == then.account.end() || (key.owner == OwnerKind::site && !was->second.is_measured)) continue;
      const bool was_read = earlier != earlier_.end() && earlier->second.contains(key);
      const Bytes trend = (was->second.resident - (was_read ? earlier->second.at(key).resident : 0)) * kFurthestTrend;
      const Bytes room = std::min(held.requested, was->second.requested) - held.resident;
      rising.emplace_back(&held, key.owner == OwnerKind::site ? std::min(trend, room) : trend);
    }
  }
  Account& main = accounts[record_.facts.main_process];
  main.insert(now.files_in_ram.begin(), now.files_in_ram.end());
  main[{OwnerKind::page_tables}].resident = now.page_tables;

  Bytes gap = wanted;
  for (const auto& [id, account] : accounts) gap -= need_of(account);
  claim_code(accounts, now.code, asked);
  grant(asked, gap);
  share_out(rising, gap);
  Claims untouched;
  for (auto& [id, account] : accounts) {
    for (auto& [key, held] : account) {
      if (key.owner == OwnerKind::site) untouched.emplace_back(&held, held.requested - held.resident);
    }
  }
  share_out(untouched, gap);
  // A block that has been filled since the reading may be gone by the next.
  for (const auto& [id, account] : accounts) {
    for (const auto& [key, held] : account) {
      if (key.owner == OwnerKind::site && held.is_measured)
        keep_residency(record_.processes.at(id).tables.residency, {key.stack, key.kind, held.requested, held.resident});
    }
  }
  if (gap > 0) main[{OwnerKind::unknown}].resident += gap;
  Bytes left = wanted - std::min<Bytes>(gap, 0);
  for (auto& [id, account] : accounts) {
    if (gap >= 0) break;
    const Bytes need = need_of(account);
    gap += take_off(account, static_cast<Bytes>(static_cast<__int128_t>(-gap) * need / std::max<Bytes>(left, 1)),
                    [](const OwnerKey& key) { return is_needed(key.owner); });
    left -= need;
  }
  return accounts;
}

void PeakAccount::settle(const RankNow& now) {
  settled_at_ = record_.facts.tree_pss.bytes;
  const Accounts accounts = carry(settled_at_, now);
  parts_ = {.time_s = latest_.processes.empty() ? record_.facts.tree_pss.at_s : Moment(latest_.time_s),
            .swap = latest_.swap,
            .huge_pages = std::max<Bytes>(0, latest_.huge_pages - latest_.huge_pool),
            .carried = std::abs(settled_at_ - whole_)};
  Bytes largest = -1;
  for (const auto& [id, account] : accounts) {
    for (const auto& [key, held] : account) {
      const auto part = part_of(key, id == record_.facts.main_process);
      parts_.*part += held.resident;
      if (is_needed(key.owner) && held.resident > largest)
        std::tie(largest, largest_part_) = std::tie(held.resident, part);
    }
  }

  const Account sum = sum_of(accounts);
  owners_.assign(sum.begin(), sum.end());
  std::ranges::stable_sort(owners_, std::greater(),
                           [](const auto& row) { return std::pair(is_needed(row.first.owner), row.second.resident); });
  const std::size_t room = std::min(kMostOwners, record_.budget().stacks / 8);
  Account lesser;
  std::array<std::size_t, 2> listed{};  // of those that are not needed, and of those that are
  std::erase_if(owners_, [&](const auto& row) {
    const auto& [key, held] = row;
    const bool is_sum = key == OwnerKey{key.owner} && &row != owners_.data();
    if (!is_sum && (held.resident >= kLeastListed || &row == owners_.data()) &&
        listed[is_needed(key.owner) ? 1 : 0]++ < (is_needed(key.owner) ? room : room / 4))
      return false;
    if (held.resident > 0) lesser[{key.owner}].add(held);
    return true;
  });
  for (const auto& [key, held] : lesser) {
    const bool is_first = !owners_.empty() && owners_.front().first == key;
    is_first ? owners_.front().second.add(held) : static_cast<void>(owners_.emplace_back(key, held));
  }
}

// A rise too small to work out anew goes to the largest owner.
void PeakAccount::publish() {
  const Bytes rise = record_.facts.tree_pss.bytes - settled_at_;
  std::vector<std::pair<OwnerKey, Held>> owners = owners_;
  if (!owners.empty()) owners.front().second.resident += rise;
  history_.write_to(owners, record_.tables);
  Breakdown parts = parts_;
  parts.*largest_part_ += rise;
  parts.carried += rise;
  parts.huge_pages += most_huge_pool_;
  record_.processes.at(record_.facts.main_process).tables.breakdown = {parts};
}

void PeakAccount::take_reading(RankReading reading, Bytes whole, const RankNow& now) {
  earlier_.clear();
  for (auto& [id, process] : latest_.processes) earlier_[id] = std::move(process.account);
  latest_ = std::move(reading);
  whole_ = whole;
  most_huge_pool_ = std::max(most_huge_pool_, latest_.huge_pool);
  Account sum = now.files_in_ram;
  sum[{OwnerKind::page_tables}].resident = now.page_tables;
  for (const auto& [id, process] : latest_.processes) {
    for (const auto& [key, held] : process.account) sum[key].add(held);
  }
  history_.add(latest_.time_s, whole, sum);
  // A reading well below the peak may be of another phase, and then tells less than the one before the peak did.
  const Bytes peak = record_.facts.tree_pss.bytes;
  if (peak - whole <= std::max(peak / 200, std::min(parts_.carried, peak / 20))) settle(now);
  if (settled_at_ > 0) publish();
}

void PeakAccount::follow_peak(const std::function<RankNow()>& now) {
  if (record_.facts.tree_pss.bytes > settled_at_ + settled_at_ / 100) settle(now());
  publish();
}

void keep_residency(std::vector<Residency>& rows, const Residency& read) {
  constexpr std::size_t kMostRows = 32;
  auto row = std::ranges::find(rows, key_of(read), [](const Residency& each) { return key_of(each); });
  if (row != rows.end()) {
    const bool is_fuller =
        read.resident > row->resident || (read.resident == row->resident && read.requested > row->requested);
    if (is_fuller) *row = read;
  } else if (rows.size() < kMostRows) {
    rows.push_back(read);
  } else if (row = std::ranges::min_element(rows, {}, &Residency::requested); row->requested < read.requested) {
    *row = read;
  }
}

}  // namespace memtrace::agent
