#include "agent/survey/numa.h"

#include <fmt/core.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cmath>
#include <numbers>

#include "share/lib/os/files.h"
#include "share/lib/proc/load.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"
#include "share/lib/text/user_error.h"

namespace memtrace::agent {
namespace {

constexpr std::size_t kMostThreadsRead = 512;
constexpr std::size_t kSampledPages = 128;

// The kernel writes cores and nodes as we do ranks. The list may be empty.
std::vector<int> list_in(const fs::path& file) try {
  return text::parse_rank_list(os::read_file(file).value_or(""));
} catch (const UserError&) {
  return {};
}

std::string_view take_until(std::string_view& text, char end) {
  const std::string_view part = text.substr(0, text.find(end));
  text.remove_prefix(std::min(text.size(), part.size() + 1));
  return part;
}

}  // namespace

NumaMachine::NumaMachine(const fs::path& root) {
  const fs::path folder = root / "sys/devices/system/node";
  const std::vector<int> with_memory = list_in(folder / "has_memory");
  if (with_memory.size() < 2) return;
  const std::vector<int> online = list_in(folder / "online");
  for (const int node : online) {
    const fs::path own = folder / fmt::format("node{}", node);
    const auto distances = proc::numbers_in(os::read_file(own / "distance").value_or(""), online.size());
    std::map<std::int64_t, NumaNodes> by_distance;
    for (std::size_t index = 0; index < distances.size(); ++index) {
      if (std::ranges::binary_search(with_memory, online[index])) by_distance[distances[index]].insert(online[index]);
    }
    if (by_distance.empty()) continue;
    for (const int core : list_in(own / "cpulist")) nearest_[core] = by_distance.begin()->second;
  }
}

NumaNodes NumaMachine::nodes_of(const std::set<int>& cores) const {
  NumaNodes nodes;
  for (const int core : cores) {
    if (const auto found = nearest_.find(core); found != nearest_.end())
      nodes.insert(found->second.begin(), found->second.end());
  }
  return nodes;
}

std::set<int> working_cores(const proc::ProcessProbe& process) {
  const os::Descriptor tasks = process.open("task");
  std::vector<proc::ProcessStat> threads;
  double busiest_s = 0;
  for (const std::string& id : os::names_in(fmt::format("/proc/self/fd/{}", tasks.get()))) {
    if (threads.size() == kMostThreadsRead) break;
    if (auto stat = proc::parse_stat(process.read(fmt::format("task/{}/stat", id))))
      busiest_s = std::max(busiest_s, threads.emplace_back(std::move(*stat)).cpu_s);
  }
  std::set<int> cores;
  for (const proc::ProcessStat& thread : threads) {
    if (thread.cpu_s >= busiest_s / 10) cores.insert(static_cast<int>(thread.core));
  }
  return cores;
}

// A line has words such as `N1=20`, in pages, and ends with their size. A blank in a path is written in octal.
std::optional<Placement> parse_placement(std::string_view text, const NumaNodes& local) {
  constexpr std::int64_t kMostBytes = std::int64_t{1} << 50;
  Placement all;
  while (!text.empty()) {
    Placement pages;
    std::int64_t page_size = getpagesize();
    for (std::string_view line = take_until(text, '\n'); !line.empty();) {
      std::string_view value = take_until(line, ' ');
      const std::string_view name = take_until(value, '=');
      const auto number = [&] { return std::clamp<std::int64_t>(text::to_integer(value).value_or(0), 0, INT_MAX); };
      if (name == "kernelpagesize_kB") page_size = number() * 1024;
      if (const auto node = name.starts_with('N') ? text::to_integer(name.substr(1)) : std::nullopt)
        (local.contains(static_cast<int>(*node)) ? pages.local : pages.remote) += number();
    }
    for (const auto side : {&Placement::local, &Placement::remote})
      all.*side = std::min(kMostBytes, all.*side + std::min(pages.*side, kMostBytes / (page_size + 1)) * page_size);
  }
  return all.local + all.remote > 0 ? std::optional(all) : std::nullopt;
}

std::optional<Placement> placement_of(std::int64_t pid, std::span<const Extent> blocks, const NumaNodes& local) {
  std::array<std::uint64_t, kSampledPages> addresses{};
  for (std::size_t index = 0; index < addresses.size(); ++index) {
    const Extent block = blocks[index * blocks.size() / addresses.size()];
    // Even steps could meet only one node's pages, where they are interleaved.
    const double part = std::fmod(static_cast<double>(index + 1) * std::numbers::phi, 1.0);
    addresses[index] = block.start + static_cast<std::uint64_t>(part * static_cast<double>(block.size()));
  }
  // With no nodes to move them to, it only says where they are.
  std::array<int, kSampledPages> nodes{};
  if (syscall(SYS_move_pages, pid, addresses.size(), addresses.data(), nullptr, nodes.data(), 0) != 0)
    return std::nullopt;
  const auto each = static_cast<std::int64_t>(blocks.size() * blocks.front().size() / nodes.size());
  Placement placement;
  for (const int node : nodes) {
    if (node >= 0) (local.contains(node) ? placement.local : placement.remote) += each;
  }
  return placement;
}

}  // namespace memtrace::agent
