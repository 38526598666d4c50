#include <fmt/format.h>

#include <set>

#include "launcher/views/phrases.h"
#include "launcher/views/views.h"
#include "share/lib/text/printable.h"

namespace memtrace::cli {

std::vector<std::string> hosts_to_recover(const Job& job, Collection collection) {
  std::set<std::string> hosts;
  for (const auto& [number, rank] : job.ranks) {
    const bool may_run = rank.facts.end.kind == EndKind::running && collection == Collection::running;
    if (!rank.end_delivered && !rank.facts.recovered && !may_run) hosts.insert(rank.host);
  }
  return {hosts.begin(), hosts.end()};
}

std::string recovery_lines(const std::vector<std::string>& hosts, const std::string& file) {
  constexpr std::size_t kNamedHosts = 4;
  if (hosts.empty()) return "";
  const auto named = std::span(hosts).first(std::min(hosts.size(), kNamedHosts));
  const std::string list = text::printable(fmt::format("{}", fmt::join(named, ", ")));
  const std::string where = hosts.size() == 1 ? list
                            : hosts.size() <= kNamedHosts
                                ? "each of " + list
                                : fmt::format("each of {} and {} more", list, hosts.size() - kNamedHosts);
  return wrapped(
             fmt::format("The ledgers, with every recorded block, may still be there. To add them, run on {}:", where),
             0) +
         fmt::format("    memtrace recover {}\n", text::shell_word(file));
}

}  // namespace memtrace::cli
