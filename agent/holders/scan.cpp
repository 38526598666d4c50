#include "agent/holders/scan.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <cmath>
#include <fstream>

#include "agent/holders/chains.h"
#include "agent/holders/pieces.h"
#include "agent/holders/reach.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/files.h"
#include "share/lib/proc/proc.h"
#include "share/lib/text/units.h"
#include "share/lib/text/user_error.h"

namespace memtrace::agent::holders {
namespace {

struct Tally {
  double lost = 0;
  double held = 0;
  double unknown = 0;
  std::vector<HeldBlock> held_blocks;

  [[nodiscard]] double total() const { return lost + held + unknown; }

  void add(const Snapshot& snapshot, NodeId id, double bytes, bool may_be_lost) {
    const Reach reach = snapshot.nodes[id].reach;
    (reach == Reach::held ? held : reach == Reach::none && may_be_lost ? lost : unknown) += bytes;
    if (reach == Reach::held) held_blocks.push_back({id, bytes});
  }
};

// One of Python's arenas is what some of the objects in it are.
std::vector<NodeId> objects_in(const Snapshot& snapshot, Span arena) {
  constexpr std::size_t kEnough = 64;
  const NodeId first = snapshot.node_before(arena.start) + 1;
  const NodeId end = snapshot.node_before(arena.end - 1) + 1;
  std::vector<NodeId> objects;
  for (NodeId id = first; id < end; id += (end - first) / kEnough | 1) {
    if (snapshot.nodes[id].piece == Piece::python_block) objects.push_back(id);
  }
  return objects;
}

std::map<std::uint32_t, Tally> tally_by_stack(const Capture& capture) {
  const Snapshot& snapshot = capture.snapshot;
  const std::vector<Address> reserved = reserved_mappings(capture);
  std::map<std::uint32_t, Tally> tallies;
  for (const Recorded& block : capture.recorded) {
    Tally& tally = tallies[block.stack];
    const double bytes = static_cast<double>(block.size()) * block.weight;
    const NodeId id = snapshot.node_at(block.start);
    if (id != kNoNode && snapshot.nodes[id].start == block.start && snapshot.nodes[id].end() >= block.end &&
        snapshot.nodes[id].is_block()) {
      tally.add(snapshot, id, bytes, capture.unread.empty() && !std::ranges::binary_search(reserved, block.start));
      continue;
    }
    const std::vector<NodeId> objects = block.is_mapping ? objects_in(snapshot, block) : std::vector<NodeId>();
    double sizes = 0;
    for (const NodeId object : objects) sizes += static_cast<double>(snapshot.nodes[object].size);
    for (const NodeId object : objects)
      tally.add(snapshot, object, bytes * static_cast<double>(snapshot.nodes[object].size) / sizes,
                capture.unread.empty());
    if (objects.empty()) tally.unknown += bytes;
  }
  return tallies;
}

void add_holding(std::uint32_t stack, const Tally& tally, const Chain& chain, wire::ScanResult& result) {
  wire::ScanResult::Holding& holding = *result.add_holdings();
  holding.set_stack(stack);
  holding.set_lost(std::llround(tally.lost));
  holding.set_held(std::llround(tally.held));
  holding.set_unknown(std::llround(tally.unknown));
  holding.set_by_chain(std::llround(tally.held * chain.share));
  for (const Link& link : chain.links) {
    wire::ScanResult::Link& entry = *holding.add_chain();
    entry.set_link(static_cast<std::uint32_t>(link.kind));
    entry.set_name(link.name);
    entry.set_owner(link.owner);
    if (link.stack) entry.set_stack(*link.stack);
    entry.set_size(static_cast<std::int64_t>(link.size));
    entry.set_count(link.count);
  }
}

// The scan shares the job's limit. It gives up before it could reach that and, should another reach it, is killed
// first.
void limit_own_memory(Bytes allowed) {
  std::ofstream("/proc/self/oom_score_adj") << 1000;
  Bytes used = 0;
  proc::for_each_field(os::read_file("/proc/self/status").value_or(""),
                       [&](std::string_view name, std::string_view value) {
                         if (name == "VmData") used = 1024 * std::stoll(std::string(value));
                       });
  rlimit limit{};
  getrlimit(RLIMIT_DATA, &limit);
  limit.rlim_cur = std::min(limit.rlim_cur, static_cast<rlim_t>(used + allowed));
  setrlimit(RLIMIT_DATA, &limit);
}

// Sets the result's pause, however the pause ends.
struct PauseClock {
  wire::ScanResult& result;
  double began_s = os::now_s();
  ~PauseClock() { result.set_pause_s(os::now_s() - began_s); }
};

// It drops its names first, so what they held would seem lost, or have no name.
void check_still_runs(const std::optional<Python>& python, const RemoteMemory& memory) {
  if (python && python->finalizing != 0 && memory.get(python->finalizing) != 0)
    throw std::runtime_error("Python was already shutting down. Run longer, or use `ctl holders` while it runs");
}

void scan_into(const wire::ScanRequest& request, const PauseListener& after_pause, wire::ScanResult& result) {
  RemoteMemory memory(request.pid());
  const RemoteProcess process(request.pid());
  const Modules modules(request.pid(), process);
  const std::optional<Python> python = Python::find(modules, memory);
  limit_own_memory(request.memory());

  std::unique_ptr<Capture> capture;
  {
    const PauseClock clock{result};
    const StoppedProcess stopped(request.pid(), process, modules);
    check_still_runs(python, memory);
    capture = std::make_unique<Capture>(request.pid(), request.ledger(), memory, python, stopped.threads());
  }
  after_pause(result);
  result.set_read(memory.bytes_read());
  result.set_problem(capture->unread);
  divide_into_pieces(*capture, modules);
  find_reach(capture->snapshot, python);

  const std::map<std::uint32_t, Tally> tallies = tally_by_stack(*capture);
  std::vector<std::uint32_t> stacks;
  stacks.reserve(tallies.size());
  for (const auto& [stack, tally] : tallies) stacks.push_back(stack);
  std::ranges::stable_sort(stacks, std::greater(), [&](std::uint32_t stack) { return tallies.at(stack).total(); });
  stacks.resize(std::min<std::size_t>(stacks.size(), request.stacks()));
  const Chains chains(*capture, modules, python, memory);
  for (const std::uint32_t stack : stacks)
    add_holding(stack, tallies.at(stack), chains.commonest(tallies.at(stack).held_blocks), result);
  check_still_runs(python, memory);
}

}  // namespace

wire::ScanResult scan(const wire::ScanRequest& request, const PauseListener& after_pause) {
  wire::ScanResult result;
  try {
    scan_into(request, after_pause, result);
    return result;
  } catch (const std::bad_alloc&) {
    result.set_problem(fmt::format("the scan needs more than the {} that the job can spare: scan it sooner",
                                   text::format_size(request.memory())));
  } catch (const UserError& error) {
    // Its remedy is for an attach.
    result.set_problem(fmt::format("it cannot be stopped and read, as {}", error.what()));
  } catch (const std::exception& error) {
    result.set_problem(error.what());
  }
  result.clear_holdings();
  return result;
}

}  // namespace memtrace::agent::holders
