#include "agent/holders/chains.h"

#include <fmt/core.h>

#include <numeric>

#include "agent/holders/reach.h"

namespace memtrace::agent::holders {
namespace {

constexpr std::size_t kSamples = 32;
constexpr std::size_t kMostSteps = 1 << 22;  // for one stack's samples
constexpr std::size_t kNamedAtEachEnd = 24;
constexpr std::size_t kLinksAtEachEnd = 5;
constexpr std::size_t kLongestName = 200;

bool is_alike(const Link& a, const Link& b) {
  if (a.kind != b.kind || a.owner != b.owner || (a.name != b.name && a.kind != LinkKind::key)) return false;
  return a.stack && b.stack ? a.stack == b.stack : a.size == b.size;
}

bool is_plain(const Link& link) { return link.kind == LinkKind::block && link.owner.empty(); }

// A link that comes again closes a loop, as in a list or a tree. But a name between two plain blocks is worth more than
// their likeness, and a class that comes only twice with others between is no loop.
bool closes_loop(const Link& link, std::span<const Link> between, const std::vector<Link>& all) {
  const auto says_nothing = [](const Link& each) { return is_plain(each) || each.kind == LinkKind::folded; };
  return std::ranges::all_of(between, says_nothing) ||
         (!is_plain(link) && std::ranges::count_if(all, [&](const Link& each) { return is_alike(each, link); }) > 2);
}

// A loop stays as one link, with the number of its rounds. One that spans unnamed hops is taken to go on through them.
void add_folded(std::vector<Link>& links, const Link& link, const std::vector<Link>& all) {
  const auto alike = std::find_if(links.rbegin(), links.rend(), [&](const Link& each) { return is_alike(each, link); });
  if (alike == links.rend()) return links.push_back(link);
  const std::span<const Link> between(alike.base(), links.end());
  const bool spans_gap = std::ranges::count(between, LinkKind::folded, &Link::kind) > 0;
  if (!closes_loop(link, between, all) || (spans_gap && alike->round == 0)) return links.push_back(link);
  const std::size_t hops = link.hop - std::exchange(alike->hop, link.hop);
  if (!spans_gap) alike->round = hops;
  alike->count += static_cast<std::int64_t>(std::max<std::size_t>(hops / alike->round, 1));
  if (!alike->stack) alike->stack = link.stack;
  if (alike->name != link.name) alike->name.clear();
  links.erase(alike.base(), links.end());
}

// From the root inward.
std::vector<Link> fold(const std::vector<Link>& all) {
  std::vector<Link> links;
  for (const Link& link : all) add_folded(links, link, all);
  if (links.size() <= 2 * kLinksAtEachEnd + 1) return links;
  const std::span<const Link> middle(links.begin() + kLinksAtEachEnd, links.end() - kLinksAtEachEnd);
  // A long loop is what grows, so it stays.
  const auto loop =
      std::ranges::max_element(middle, {}, [](const Link& link) { return link.round > 0 ? link.count : 0; });
  std::vector<Link> shown(links.begin(), links.begin() + kLinksAtEachEnd);
  const auto leave_out = [&](std::span<const Link> part) {
    if (part.size() == 1) shown.push_back(part.front());
    if (part.size() <= 1) return;
    Link& folded = shown.emplace_back(Link{.kind = LinkKind::folded, .count = 0});
    for (const Link& link : part) folded.count += link.count;
  };
  if (loop->round > 0) {
    leave_out({middle.begin(), loop});
    shown.push_back(*loop);
    leave_out({loop + 1, middle.end()});
  } else {
    leave_out(middle);
  }
  shown.insert(shown.end(), links.end() - kLinksAtEachEnd, links.end());
  return shown;
}

// Chains are the same if their named links are. How many plain blocks lie between those is chance.
std::string shape_of(const std::vector<Link>& links) {
  std::string shape;
  for (const Link& link : links) {
    if (link.kind == LinkKind::block || link.kind == LinkKind::folded) continue;
    shape += fmt::format("{} {} {}\n", name_of(link.kind), link.kind == LinkKind::key ? "" : link.name, link.owner);
  }
  return shape;
}

std::vector<const Link*> keys_of(const std::vector<Link>& links) {
  std::vector<const Link*> keys;
  for (const Link& link : links) {
    if (link.kind == LinkKind::key) keys.push_back(&link);
  }
  return keys;
}

// A key that differs from block to block is the program's data, and no name.
void drop_varying_keys(std::vector<Link>& links, const std::vector<std::vector<Link>>& alike) {
  std::size_t index = 0;
  for (Link& link : links) {
    if (link.kind != LinkKind::key) continue;
    const auto has_it = [&](const std::vector<Link>& other) { return keys_of(other).at(index)->name == link.name; };
    if (alike.size() < 2 || !std::ranges::all_of(alike, has_it)) link.name.clear();
    ++index;
  }
}

}  // namespace

Chains::Chains(const Capture& capture, const Modules& modules, const std::optional<Python>& python,
               const RemoteMemory& memory)
    : capture_(capture), snapshot_(capture.snapshot), modules_(modules), python_(python) {
  if (python) python_names_.emplace(*python, snapshot_, memory);
}

std::string Chains::class_at(Address object) const {
  constexpr std::string_view kPrefix = "vtable for ";
  const Address table = snapshot_.pointer_at(object);
  const LoadedFile* file = modules_.at(table);
  if (file == nullptr) return "";
  const auto [name, is_new] = names_.try_emplace(table);
  if (is_new) name->second = file->name_at(table);
  return name->second.starts_with(kPrefix) ? name->second.substr(kPrefix.size()) : "";
}

// libc and memtrace only save their callers' registers.
std::string Chains::function_holding(const ThreadFacts& thread, Address slot) const {
  std::size_t frame = 0;
  while (frame + 1 < thread.frames.size() &&
         Span{thread.stack_pointer, slot + 1}.has(thread.frames[frame + 1].stack_pointer))
    ++frame;
  for (; frame < thread.frames.size(); ++frame) {
    const Address address = thread.frames[frame].address;
    const LoadedFile* file = modules_.at(address);
    if (file == nullptr || file->role == LoadedFile::Role::libc || file->role == LoadedFile::Role::memtrace) continue;
    const auto [name, is_new] = names_.try_emplace(address);
    if (is_new) name->second = file->name_at(address);
    return name->second;
  }
  return "";
}

Link Chains::native_link(const Hop& hop) const {
  const Node& node = snapshot_.nodes[hop.node];
  if (node.is_block()) {
    const Recorded* recorded = recorded_at(capture_.recorded, node.start);
    return {.owner = class_at(hop.entry),
            .stack = recorded != nullptr ? std::optional(recorded->stack) : std::nullopt,
            .size = node.size};
  }
  if (const LoadedFile* file = modules_.at(hop.exit)) {
    const auto [name, is_new] = names_.try_emplace(hop.exit);
    if (is_new) name->second = file->name_at(hop.exit);
    return {LinkKind::global, name->second, file->role == LoadedFile::Role::program ? "" : file->name};
  }
  for (std::size_t index = 0; index < capture_.threads.size(); ++index) {
    const ThreadFacts& thread = capture_.threads[index];
    if (registers_of(index).has(hop.exit)) return {LinkKind::registers, "", function_holding(thread, 0)};
    if (node.piece == Piece::stack && Span{node.start, node.end()}.has(thread.stack_pointer))
      return {LinkKind::local, "", function_holding(thread, hop.exit)};
    if (node.piece == Piece::thread_locals && modules_.thread_locals(thread.thread_pointer).has(hop.exit))
      return {LinkKind::per_thread, modules_.thread_local_name(thread.thread_pointer, hop.exit)};
  }
  return {LinkKind::local};
}

// Each of `path` holds the next. Names all but the last. It begins at that hop of the whole chain.
void Chains::add_links(std::span<const NodeId> path, std::size_t first_hop, std::vector<Link>& links) const {
  const auto pointer_to = [this](NodeId id) {
    const auto [known, is_new] = pointers_.try_emplace(id);
    if (is_new) known->second = holding_pointer(snapshot_, python_, id);
    return known->second;
  };
  std::vector<Hop> hops;
  for (std::size_t index = 0; index + 1 < path.size(); ++index) {
    const Node& node = snapshot_.nodes[path[index]];
    const Address entry = node.holder != kNoNode ? pointer_to(path[index]).to
                          : node.is_block()      ? node.start + Python::kCollectorHeader  // a module
                                                 : 0;
    hops.push_back({path[index], entry, pointer_to(path[index + 1]).at});
  }
  for (std::span<const Hop> rest = hops; !rest.empty();) {
    const std::size_t taken = python_names_ ? python_names_->name(rest, links) : 0;
    if (taken == 0) links.push_back(native_link(rest.front()));
    links.back().hop = first_hop + hops.size() - rest.size();
    rest = rest.subspan(std::max<std::size_t>(taken, 1));
  }
}

std::vector<Link> Chains::chain_of(NodeId block, std::size_t& steps) const {
  std::vector<NodeId> path;
  for (NodeId id = block; id != kNoNode; id = snapshot_.nodes[id].holder) path.push_back(id);
  std::ranges::reverse(path);
  steps += path.size();
  const std::size_t unnamed = std::max(path.size(), 2 * kNamedAtEachEnd + 1) - (2 * kNamedAtEachEnd + 1);
  std::vector<Link> links;
  add_links(std::span(path).first(unnamed > 0 ? kNamedAtEachEnd + 1 : path.size()), 0, links);
  if (unnamed > 0) {
    links.push_back({.kind = LinkKind::folded, .count = static_cast<std::int64_t>(unnamed)});
    add_links(std::span(path).last(kNamedAtEachEnd + 1), kNamedAtEachEnd + unnamed, links);
  }
  links = fold(links);
  std::ranges::reverse(links);
  for (Link& link : links) {
    for (std::string* text : {&link.name, &link.owner}) text->resize(std::min(text->size(), kLongestName));
  }
  return links;
}

Chain Chains::commonest(const std::vector<HeldBlock>& blocks) const {
  struct Votes {
    std::vector<std::vector<Link>> chains;
    double bytes = 0;
  };
  const double total = std::accumulate(blocks.begin(), blocks.end(), 0.0,
                                       [](double sum, const HeldBlock& block) { return sum + block.bytes; });
  std::map<std::string, Votes> by_shape;
  std::size_t steps = 0;
  double asked = 0;
  double passed = 0;
  // Each block that is sampled speaks for the bytes since the last.
  for (const HeldBlock& block : blocks) {
    passed += block.bytes;
    if (passed < total / kSamples && &block != &blocks.back()) continue;
    std::vector<Link> links = chain_of(block.node, steps);
    Votes& votes = by_shape[shape_of(links)];
    votes.chains.push_back(std::move(links));
    votes.bytes += passed;
    asked += std::exchange(passed, 0);
    if (steps > kMostSteps) break;
  }
  if (by_shape.empty()) return {};
  const Votes& most =
      std::ranges::max_element(by_shape, {}, [](const auto& entry) { return entry.second.bytes; })->second;
  // The one that says most: with places, and then the longest.
  Chain chain{*std::ranges::max_element(most.chains, {},
                                        [](const std::vector<Link>& links) {
                                          std::pair<bool, std::int64_t> worth{!links.empty() && links[0].stack, 0};
                                          for (const Link& link : links) worth.second += link.count;
                                          return worth;
                                        }),
              most.bytes / asked};
  drop_varying_keys(chain.links, most.chains);
  return chain;
}

}  // namespace memtrace::agent::holders
