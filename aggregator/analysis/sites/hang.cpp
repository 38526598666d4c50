#include "aggregator/analysis/sites/hang.h"

#include <fmt/core.h>

#include <algorithm>

namespace memtrace::analysis {
namespace {

// The index of the user's innermost frame that is not under MPI, or the number of frames.
std::size_t users_frame(const std::vector<NamedFrame>& frames, const SiteRules& rules) {
  std::size_t found = frames.size();
  for (std::size_t index = frames.size(); index-- > 0;) {
    const Role role = role_of(frames[index], rules);
    if (role.component == kMpiComponent) break;
    if (role.kind == Role::user) found = index;
  }
  return found;
}

std::string signature(const NamedFrame& frame, bool with_line) {
  return fmt::format("{} {} {}\n", frame.label(), frame.module(), with_line ? frame.line : 0);
}

}  // namespace

std::vector<ThreadGroup> merge_threads(std::vector<ThreadAt> threads, const SiteRules& rules) {
  std::ranges::stable_sort(threads, {}, &ThreadAt::rank);
  std::map<std::pair<bool, std::string>, ThreadGroup> groups;
  for (ThreadAt& thread : threads) {
    drop_start_frames(thread.frames);
    const std::size_t user = users_frame(thread.frames, rules);
    const std::size_t first = user == thread.frames.size() || user == 0 ? 0 : user - 1;
    std::string key;
    for (std::size_t index = first; index < thread.frames.size(); ++index)
      key += signature(thread.frames[index], index >= user);
    const auto [entry, is_new] = groups.try_emplace(
        {thread.is_main, key}, ThreadGroup{thread.is_main, user < thread.frames.size(), {}, 0, thread.frames, first});
    ThreadGroup& group = entry->second;
    if (group.ranks.empty() || group.ranks.back() != thread.rank) group.ranks.push_back(thread.rank);
    ++group.threads;
    const auto same = [](const NamedFrame& a, const NamedFrame& b) {
      return signature(a, false) == signature(b, false);
    };
    const auto apart =
        std::mismatch(group.frames.rbegin(), group.frames.rend(), thread.frames.rbegin(), thread.frames.rend(), same)
            .first;
    const auto unshared = static_cast<std::size_t>(group.frames.rend() - apart);
    group.frames.erase(group.frames.begin(), apart.base());
    group.site -= std::min(group.site, unshared);
  }
  std::vector<ThreadGroup> merged;
  merged.reserve(groups.size());
  for (auto& [key, group] : groups) merged.push_back(std::move(group));
  std::ranges::stable_sort(merged, {}, [](const ThreadGroup& group) {
    return std::tuple(!group.is_main, !group.is_the_users, group.ranks.size(), group.ranks.front());
  });
  return merged;
}

}  // namespace memtrace::analysis
