#include "agent/watch/rank_watch.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>

#include "runtime/layout/engines.h"
#include "runtime/layout/rank_folder.h"
#include "share/lib/os/clock.h"
#include "share/lib/proc/namespaces.h"
#include "share/lib/protocol/launch_mode.h"
#include "share/lib/protocol/limits.h"

namespace memtrace::agent {
namespace {

constexpr int kMaxRounds = 4;

// Of the node's threads and processes.
std::string newest_pid() {
  const std::string load = os::Descriptor::open("/proc/loadavg", O_RDONLY).read_all(256).value_or("");
  return load.substr(load.rfind(' ') + 1);
}

End end_from(int wait_status) {
  return WIFSIGNALED(wait_status) ? End{EndKind::signal, WTERMSIG(wait_status)}
                                  : End{EndKind::exit, WEXITSTATUS(wait_status)};
}

}  // namespace

RankWatch::RankWatch(const wire::Launch& launch, fs::path folder)
    : launch_(launch),
      folder_(std::move(folder)),
      record_(protocol::history_budget(launch.job().size(), launch.settings().data_limit())),
      missing_(launch, folder_),
      switches_(launch, folder_, record_, watches_),
      ram_files_(folder_.parent_path() / "files-in-ram", launch.rank()) {
  record_.is_bounded = launch.settings().sampling() != static_cast<std::uint32_t>(layout::Sampling::exact);
  record_.facts.start_s = launch.started_s();
  record_.facts.own_is_apart = true;
  ProcessWatch& root = add_watch(launch.pid(), true, launch.started_s());
  root.facts().command = fs::path(launch.job().command(0)).filename();
  if (protocol::joined_running(launch)) root.start_from_here();
}

ProcessWatch& RankWatch::add_watch(std::int64_t pid, bool visible, double start_s) {
  return watches_.emplace_back(record_, pid, visible, start_s);
}

Resident RankWatch::read(double now_s, Depth depth) {
  const double age_s = now_s - record_.facts.start_s;

  if (child_pace_.is_due(age_s, newest_pid)) {
    const double began_s = os::thread_cpu_s();
    const std::set<std::int64_t> before = unknown_children_;
    find_children_without_ledgers(now_s);
    child_pace_.record_search(age_s, os::thread_cpu_s() - began_s, !std::ranges::includes(before, unknown_children_));
  }
  // A process may make a ledger just before it ends, so ledgers are looked for after each look at the processes.
  for (int round = 0; round < kMaxRounds; ++round) {
    for (ProcessWatch& watch : watches_) watch.look();
    if (!adopt_new_ledgers()) break;
  }

  follow_ram_files(age_s);

  // All processes have their PSS read together, since a fork moves shares between them.
  const bool with_pss = depth == Depth::paced && pss_pace_.is_due(age_s);
  const double began_s = with_pss ? os::thread_cpu_s() : 0;
  const auto totals_of = [this](ProcessWatch& watch) { return read_pss(watch); };
  Resident tree = read_processes(now_s, with_pss ? PagesOf(totals_of) : nullptr);
  if (with_pss) pss_pace_.record_reading(tree, age_s, os::thread_cpu_s() - began_s);
  record_.facts.end_s = now_s;
  record_tree_peak(tree, now_s);
  record_.tree_pss.observe(age_s, tree.pss + tree.spike);
  if (depth != Depth::quick && (owner_pace_.is_due(levels_of(tree), age_s) || depth == Depth::whole))
    read_owners(tree, now_s);
  pss_pace_.follow(tree, copies_.suspected(tree) + left_by_ended_);
  switches_.follow(now_s);
  record_.tree_pss.observe(age_s, tree.pss);
  follow_moves(tree, now_s);
  retire_ended();
  return last_ = tree;
}

void RankWatch::set_paused(bool paused) {
  switches_.set_for_new_processes(paused);
  adopt_new_ledgers();
  switches_.set_paused(paused);
}

void RankWatch::mark(const std::string& name, double now_s) {
  for (ProcessWatch& watch : watches_) watch.mark(name, now_s);
}

std::vector<std::int64_t> RankWatch::pids() const {
  std::vector<std::int64_t> pids;
  for (const ProcessWatch& watch : watches_) {
    if (watch.is_visible()) pids.push_back(watch.facts().pid);
  }
  return pids;
}

ProcessWatch* RankWatch::watch_of(ProcessId id) {
  const auto watch = std::ranges::find(watches_, id, &ProcessWatch::id);
  return watch == watches_.end() ? nullptr : &*watch;
}

fs::path RankWatch::ledger_path(ProcessId id) const {
  const auto file = std::ranges::find(adopted_, id, [](const auto& entry) { return entry.second; });
  return file == adopted_.end() ? fs::path() : folder_ / file->first;
}

void RankWatch::hurry() {
  for (ProcessWatch& watch : watches_) watch.hurry();
}

bool RankWatch::adopt_new_ledgers() {
  const std::size_t before = adopted_.size();
  for (const std::string& name : os::names_in(folder_)) {
    if (!name.ends_with(layout::kLedgerSuffix) || adopted_.contains(name)) continue;
    if (auto ledger = LedgerReader::open(os::Descriptor::open(folder_ / name, O_RDWR | O_NOFOLLOW | O_NONBLOCK))) {
      adopted_[name] = adopt(std::move(*ledger));
    }
  }
  return adopted_.size() > before;
}

ProcessId RankWatch::adopt(LedgerReader ledger) {
  const layout::Header& header = ledger.header();
  const double start_s = std::clamp<double>(seconds(header.started_ns), record_.facts.start_s, os::now_s());
  const auto pid = proc::outer_pid(launch_.pid(), header.pid_namespace, header.pid);
  const auto known = std::ranges::find_if(watches_, [&](const ProcessWatch& watch) {
    return watch.facts().end.kind == EndKind::running && watch.is_same_process(header, pid);
  });
  ProcessWatch* watch = known == watches_.end() ? nullptr : &*known;
  if (watch == nullptr || watch->facts().has_ledger) {
    if (watch != nullptr) watch->record_exec(start_s);
    const bool replaces_root = watch != nullptr && watch->id() == root_;
    watch = &add_watch(pid.value_or(header.pid), pid.has_value(), start_s);
    if (replaces_root) root_ = watch->id();
    if (replaces_root && !main_called_mpi_) record_.facts.main_process = root_;
  }
  watch->adopt(std::move(ledger));
  return watch->id();
}

void RankWatch::find_children_without_ledgers(double now_s) {
  std::set<std::int64_t> unknown;
  for (const ProcessWatch& watch : watches_) {
    for (const std::int64_t child : watch.probe().children()) unknown.insert(child);
  }
  for (const ProcessWatch& watch : watches_) unknown.erase(watch.facts().pid);
  // Only at the second sight: between vfork and exec, a child shows its parent's memory as its own.
  for (const std::int64_t child : unknown) {
    if (!unknown_children_.contains(child) || !proc::ProcessProbe(child).status().alive) continue;
    ProcessWatch& watch = add_watch(child, true, now_s);
    if (protocol::joined_running(launch_) && now_s < launch_.started_s() + 1) watch.start_from_here();
  }
  unknown_children_ = std::move(unknown);
}

void RankWatch::follow_mpi(const ProcessWatch& watch) {
  const layout::Header* header = watch.header();
  if (header != nullptr && header->max_communicators > 0) record_.facts.max_communicators = header->max_communicators;
  if (header == nullptr || header->mpi_ns[0] == 0) return;
  if (!std::exchange(main_called_mpi_, true)) record_.facts.main_process = watch.id();
  if (header->mpi_size != 0 && (header->mpi_size != launch_.job().size() || header->mpi_rank != launch_.rank())) {
    record_.warn(
        "MPI's ranks are not those that memtrace was started as, so they are shown as child processes or in "
        "files of their own. Put memtrace after the launcher, as in `mpirun -n 4 memtrace ./app`, and give "
        "srun the --mpi that your MPI needs");
  }
  if (watch.id() == record_.facts.main_process) take_mpi_moments(*header, record_.facts);
}

// An engine stays as the parent of its program. The image's start-up scripts may run others before that one.
void RankWatch::follow_container(const ProcessWatch& watch) {
  const auto is_engine = [](const ProcessFacts& facts) { return layout::kEngineProcesses.contains(facts.command); };
  const ProcessFacts& facts = watch.facts();
  const ProcessFacts& main = record_.processes.at(record_.facts.main_process).facts;
  if (main_called_mpi_ || !is_engine(record_.processes.at(root_).facts) || is_engine(facts) ||
      facts.start_s <= main.start_s || !missing_.has_container())
    return;
  const auto is_parent = [&](const ProcessWatch& other) {
    return other.facts().pid == facts.parent_pid && is_engine(other.facts());
  };
  // In a pid namespace, the parent is its first process or outside it.
  if (facts.parent_pid <= 1 || facts.parent_pid == launch_.pid() || std::ranges::any_of(watches_, is_parent))
    record_.facts.main_process = watch.id();
}

void RankWatch::retire_ended() {
  watches_.remove_if([this](const ProcessWatch& watch) {
    const ProcessId id = watch.id();
    if (watch.facts().end.kind == EndKind::running) return false;
    watch.report_unattributed();
    if (id == root_) root_end_ = watch.facts().end;
    if (id == root_ && watch.facts().end.kind == EndKind::exit) exit_snapshot_ = watch.header()->exit_snapshot;
    // At the rank's end we may be killed before we deliver, and a recovery needs these. They go with the folder.
    const bool stays = id == root_ || (id == record_.facts.main_process && watch.facts().end.kind == EndKind::lost);
    std::erase_if(adopted_, [&](const auto& file) {
      return !stays && file.second == id && unlink((folder_ / file.first).c_str()) == 0;
    });
    if (id != root_ && id != record_.facts.main_process) record_.retire(id);
    return true;
  });
}

void RankWatch::finish(const std::optional<wire::ProgramEnded>& ended) {
  switches_.refuse_new_processes();
  adopt_new_ledgers();
  switches_.stop();
  for (ProcessWatch& watch : watches_) {
    if (watch.facts().end.kind == EndKind::running) watch.facts().end.kind = EndKind::detached;
  }
  watches_.clear();
  ProcessFacts& root = record_.processes.at(root_).facts;
  if (ended) {
    // A killed process left no exit snapshot, but the kernel kept its high-water mark, or that of a larger child.
    if (root.end.kind == EndKind::lost && record_.processes.size() == 1 && ended->max_rss() > root.peak_rss) {
      root.peak_rss = ended->max_rss();
    }
    root.end = end_from(ended->wait_status());
  }
  record_.facts.end = root.end;

  if (launch_.job().mode() == name_of(Mode::system)) return;

  for (const auto& [id, process] : record_.processes) {
    if (id == record_.facts.main_process) missing_.record_gap(process.facts, record_);
    if (process.facts.largest_interval != 0 &&
        launch_.settings().sampling() == static_cast<std::uint32_t>(layout::Sampling::exact)) {
      record_.warn(
          fmt::format("{} had too many live blocks for --exact, so its figures are estimates", process.facts.command));
    }
  }
}

}  // namespace memtrace::agent
