#include "aggregator/analysis/sites.h"

#include <algorithm>
#include <span>

namespace memtrace {
namespace {

struct Choice {
  NamedFrame at;
  std::optional<NamedFrame> via;
  std::string_view component = kAppComponent;
};

class SiteChooser {
 public:
  SiteChooser(const Job& job, const SiteRules& rules) : job_(job), rules_(rules) {}

  Choice choose(FrameId stack) {
    const std::vector<NamedFrame> frames = name_stack(job_, stack).frames;
    if (frames.empty()) return {};
    std::vector<Role> roles;
    roles.reserve(frames.size());
    for (const NamedFrame& frame : frames) roles.push_back(role(frame));
    disown_libraries_of_mpi(frames, roles);

    auto site = std::ranges::find(roles, Role::user, &Role::kind);
    std::string_view component = component_of({roles.begin(), site});
    // With no frame of the user's, as in a library's own thread, it is the nearest frame that says anything.
    if (site == roles.end()) site = std::ranges::find_if(roles, [](const Role& r) { return r.kind != Role::plumbing; });
    const std::size_t index = site == roles.end() ? 0 : site - roles.begin();
    if (component == kAppComponent && frames[index].is_in_library() &&
        (site == roles.end() || is_start_up(frames, index))) {
      component = frames[index].library();
    }
    return {frames[index], index == 0 ? std::nullopt : std::optional(frames[index - 1]), component};
  }

 private:
  const Role& role(const NamedFrame& frame) {
    const auto [entry, is_new] = roles_.try_emplace({frame.function.data(), frame.module_path.data()});
    if (is_new) entry->second = role_of(frame, rules_);
    return entry->second;
  }

  // The constructor of a library that nobody can see into, run by the loader before main.
  static bool is_start_up(const std::vector<NamedFrame>& frames, std::size_t site) {
    return frames.back().module().starts_with("ld-") && frames[site].line == 0;
  }

  // MPI calls many libraries that no table could list. Code under it is the user's only if it also lies above it.
  static void disown_libraries_of_mpi(const std::vector<NamedFrame>& frames, std::vector<Role>& roles) {
    std::size_t above = roles.size();
    while (above > 0 && roles[above - 1].component != kMpiComponent) --above;
    const auto callers = std::span(frames).subspan(above);
    for (std::size_t i = 0; i < above; ++i) {
      if (roles[i].kind != Role::user || roles[i].by_rule || !frames[i].is_in_library()) continue;
      if (std::ranges::count(callers, frames[i].module_path, &NamedFrame::module_path) == 0)
        roles[i] = {Role::plumbing, ""};
    }
  }

  // MPI's memory is MPI's, whoever asked. Otherwise it is that of the library that the user called.
  static std::string_view component_of(std::span<const Role> skipped) {
    if (std::ranges::count(skipped, kMpiComponent, &Role::component) > 0) return kMpiComponent;
    for (const Role::Kind kind : {Role::library, Role::interpreter}) {
      const auto outermost = std::ranges::find(skipped.rbegin(), skipped.rend(), kind, &Role::kind);
      if (outermost != skipped.rend()) return outermost->component;
    }
    return kAppComponent;
  }

  const Job& job_;
  const SiteRules& rules_;
  std::map<std::pair<const char*, const char*>, Role> roles_;
};

auto site_key(const Choice& choice, MemoryKind kind) {
  const NamedFrame& at = choice.at;
  return std::tuple(kind, at.function, at.file, at.line, at.module(), at.function.empty() ? at.offset : 0,
                    choice.component);
}

auto weight(const UsageSum& usage) {
  return std::pair(std::max(usage.at_peak().value, usage.live().value), usage.allocated().value);
}

}  // namespace

std::vector<Site> find_sites(const Job& job, const SiteRules& rules) {
  struct Stack {
    std::size_t site = 0;
    UsageSum usage;
  };
  SiteChooser chooser(job, rules);
  std::vector<Site> sites;
  std::map<decltype(site_key({}, {})), std::size_t> site_index;
  std::map<std::pair<FrameId, MemoryKind>, Stack> stacks;

  const auto add = [&](int rank, const Usage& usage) {
    const auto [stack, is_new_stack] = stacks.try_emplace({usage.stack, usage.kind});
    if (is_new_stack) {
      const Choice choice = chooser.choose(usage.stack);
      const auto [index, is_new_site] = site_index.try_emplace(site_key(choice, usage.kind), sites.size());
      if (is_new_site) sites.push_back({usage.kind, choice.at, choice.via, choice.component, usage.stack, {}, {}});
      stack->second.site = index->second;
    }
    stack->second.usage.add(usage);
    Site& site = sites[stack->second.site];
    site.usage.add(usage);
    if (site.ranks.empty() || site.ranks.back() != rank) site.ranks.push_back(rank);
  };
  for (const auto& [number, rank] : job.ranks) {
    for (const auto& [id, process] : rank.processes) {
      for (const Usage& usage : process.usage) {
        if (usage.allocations > 0) add(number, usage);
      }
    }
  }

  for (const auto& [key, stack] : stacks) {
    Site& site = sites[stack.site];
    if (weight(stack.usage) <= weight(stacks.at({site.heaviest_stack, site.kind}).usage)) continue;
    site.heaviest_stack = key.first;
    const Choice choice = chooser.choose(key.first);
    site.at = choice.at;
    site.via = choice.via;
  }
  std::ranges::stable_sort(sites, std::greater(), [](const Site& site) { return weight(site.usage); });
  return sites;
}

}  // namespace memtrace
