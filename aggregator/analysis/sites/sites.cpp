#include "aggregator/analysis/sites/sites.h"

#include <algorithm>
#include <numeric>

#include "aggregator/model/outlines.h"

namespace memtrace::analysis {
namespace {

std::uint64_t stack_key(FrameId stack, MemoryKind kind) { return std::uint64_t{index_of(stack)} << 8 | index_of(kind); }

auto site_key(const Site& site) {
  const NamedFrame& at = site.at;
  return std::tuple(site.kind, at.function, at.file, at.line, at.module(), at.function.empty() ? at.offset : 0,
                    site.component, site.cache, site.named);
}

auto weight(const UsageSum& usage) {
  return std::pair(std::max(usage.at_peak().value, usage.live().value), usage.allocated().value);
}

void find_labelled(std::vector<Site>& sites) {
  std::multimap<std::int64_t, const Site*> labelled;  // by line
  for (const Site& site : sites) {
    if (!site.named.label.empty()) labelled.emplace(site.at.line, &site);
  }
  for (Site& site : sites) {
    Bytes in_labels = 0;
    for (auto [each, end] = labelled.equal_range(site.at.line); each != end; ++each)
      in_labels += site.lies_under(*each->second) ? each->second->usage.allocated().value : 0;
    site.is_labelled_elsewhere = in_labels > site.usage.allocated().value / 10 * 8;
  }
}

}  // namespace

Sites::Sites(const Job& job, const SiteRules& rules) : chooser_(job, rules) {
  struct Stack {
    std::size_t site = 0;
    UsageSum usage;
  };
  std::vector<Site> sites;
  std::map<std::pair<std::size_t, ArrayName>, std::size_t> site_index;
  std::map<decltype(site_key({})), std::size_t> lines;
  const auto call_at = [&](const Site& site) {
    return ArrayNames::Call{lines.try_emplace(site_key(site), lines.size()).first->second, site.at};
  };
  const ArrayNames arrays(job, [&](UsageKey key) { return call_at(site_of(key.stack, key.kind)); });
  std::unordered_map<std::uint64_t, Stack> stacks;

  const auto add = [&](int rank, const Usage& usage, const MomentDoubt& doubt) {
    const auto [stack, is_new_stack] = stacks.try_emplace(stack_key(usage.stack, usage.kind));
    if (is_new_stack) {
      Site site = site_of(usage.stack, usage.kind);
      if (site.is_import) imports_.insert(stack->first);
      const ArrayNames::Call call = call_at(site);
      if (!site.is_mapped_by_library()) site.array = arrays.of(key_of(usage), call);
      const auto [index, is_new_site] = site_index.try_emplace({call.line, site.array}, sites.size());
      if (is_new_site) sites.push_back(std::move(site));
      stack->second.site = index->second;
    }
    stack->second.usage.add(usage);
    Site& site = sites[stack->second.site];
    site.usage.add(usage, doubt);
    if (site.ranks.empty() || site.ranks.back() != rank) site.ranks.push_back(rank);
  };
  for (const auto& [number, rank] : job.ranks) {
    for (const auto& [id, process] : rank.processes) {
      const PeakMoment moment(process);
      for (const Usage& usage : process.usage) {
        if (usage.allocations > 0)
          add(number, for_ranks(usage, static_cast<double>(rank.stands_for)), moment.doubt_of(usage));
      }
    }
  }
  const Lookalikes lookalikes = lookalikes_in(job);
  for (Site& site : sites) add_lookalikes(site.ranks, lookalikes);

  std::vector<FrameId> first_stacks(sites.size());
  std::ranges::transform(sites, first_stacks.begin(), &Site::heaviest_stack);
  for (const auto& [key, stack] : stacks) {
    Site& site = sites[stack.site];
    const auto frame = static_cast<FrameId>(key >> 8);
    const UsageSum& heaviest = stacks.at(stack_key(site.heaviest_stack, site.kind)).usage;
    if (std::pair(weight(stack.usage), site.heaviest_stack) > std::pair(weight(heaviest), frame))
      site.heaviest_stack = frame;
  }
  std::vector<std::size_t> order(sites.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<std::pair<Bytes, Bytes>> weights(sites.size());
  std::ranges::transform(sites, weights.begin(), weight, &Site::usage);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t index) { return weights[index]; });
  sites_.reserve(sites.size());
  std::vector<std::size_t> id_of_index(sites.size());
  for (const std::size_t index : order) {
    id_of_index[index] = sites_.size();
    Site& site = sites_.emplace_back(std::move(sites[index]));
    if (site.heaviest_stack != first_stacks[index])
      static_cast<Place&>(site) = chooser_.choose(site.heaviest_stack, site.kind);
  }
  for (const auto& [key, stack] : stacks) ids_[key] = id_of_index[stack.site];
  find_labelled(sites_);
}

std::optional<std::size_t> Sites::id_of(FrameId stack, MemoryKind kind) const {
  const auto found = ids_.find(stack_key(stack, kind));
  return found == ids_.end() ? std::nullopt : std::optional(found->second);
}

bool Sites::is_import(FrameId stack, MemoryKind kind) const { return imports_.contains(stack_key(stack, kind)); }

Site Sites::site_of(FrameId stack, MemoryKind kind) const {
  Site site{chooser_.choose(stack, kind), kind, stack};
  if (const auto id = id_of(stack, kind)) site.array = sites_[*id].array;
  return site;
}

std::vector<Share> largest_shares(const std::map<std::size_t, Bytes>& bytes, std::size_t limit) {
  std::vector<Share> shares;
  for (const auto& [site, amount] : bytes) {
    if (amount > 0) shares.push_back({site, amount});
  }
  std::ranges::stable_sort(shares, std::greater(), &Share::bytes);
  shares.resize(std::min(shares.size(), limit));
  return shares;
}

void add_shares(const Process& process, Bytes Usage::*figure, const Sites& sites, std::map<std::size_t, Bytes>& bytes) {
  for (const Usage& usage : process.usage) {
    if (usage.*figure == 0 || counts_objects(usage.kind) || is_on_device(usage.kind)) continue;
    if (const auto id = sites.id_of(usage.stack, usage.kind); id && !sites[*id].is_inside_other)
      bytes[*id] += usage.*figure;
  }
}

}  // namespace memtrace::analysis
