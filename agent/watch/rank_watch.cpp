#include "agent/watch/rank_watch.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>

#include "agent/account/area_roles.h"
#include "runtime/layout/engines.h"
#include "runtime/layout/rank_folder.h"
#include "share/lib/os/clock.h"
#include "share/lib/proc/namespaces.h"
#include "share/lib/protocol/launch_mode.h"
#include "share/lib/protocol/limits.h"

namespace memtrace::agent {
namespace {

constexpr int kMaxRounds = 4;
constexpr Bytes kNotablyShared = 4 << 20;

// Of the node's threads and processes.
std::string newest_pid() {
  const std::string load = os::Descriptor::open("/proc/loadavg", O_RDONLY).read_all(256).value_or("");
  return load.substr(load.rfind(' ') + 1);
}

End end_from(int wait_status) {
  return WIFSIGNALED(wait_status) ? End{EndKind::signal, WTERMSIG(wait_status)}
                                  : End{EndKind::exit, WEXITSTATUS(wait_status)};
}

// Of processes that ended between the same two readings, the most that one held together with its ancestors,
// which as a rule were waiting for it.
Bytes held_together(const std::vector<const ProcessWatch*>& ended) {
  Bytes most = 0;
  for (const ProcessWatch* process : ended) {
    Bytes sum = process->private_at_end();
    for (std::size_t depth = 0; depth < ended.size(); ++depth) {
      const auto parent = std::ranges::find(ended, process->facts().parent_pid,
                                            [](const ProcessWatch* each) { return each->facts().pid; });
      if (parent == ended.end()) break;
      process = *parent;
      sum += process->private_at_end();
    }
    most = std::max(most, sum);
  }
  return most;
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

void RankWatch::follow_moves(const Resident& tree, double now_s) {
  Bytes peaks = 0;
  for (const ProcessWatch& watch : watches_) {
    for (const Peak& peak : watch.facts().peaks) peaks += peak.bytes;
  }
  const std::tuple now(tree.rss + tree.spike + tree.files_in_ram + tree.faulted, peaks, is_paused());
  if (std::exchange(unmoved_, now) != now) moved_s_ = now_s;
}

Resident RankWatch::read_processes(double now_s, const PagesOf& pages_of) {
  Resident tree;
  std::vector<const ProcessWatch*> ended;
  for (ProcessWatch& watch : watches_) {
    if (watch.facts().end.kind != EndKind::running) continue;
    const auto pages = pages_of && watch.status().memory ? pages_of(watch) : std::nullopt;
    tree.add(watch.read(now_s, pages, last_.shared_anonymous > kNotablyShared));
    follow_container(watch);
    follow_mpi(watch);
    if (watch.id() == record_.facts.main_process) missing_.look_at(watch.facts());
    // `finish` speaks of a main process that never had a ledger, and an attach leaves children alone.
    if (!protocol::joined_running(launch_) && (watch.facts().has_ledger || watch.id() != record_.facts.main_process))
      watch.check_for_runtime(now_s, [this] { return missing_.has_container(); });
    if (watch.header() != nullptr) drivers_ |= watch.header()->drivers;
    if (watch.facts().end.kind != EndKind::running || watch.private_at_end() > 0) ended.push_back(&watch);
  }
  tree.spike = std::max(tree.spike, held_together(ended));
  if (pages_of) {
    // Shares that an ended process has left are no copies.
    if (ended.empty() && left_by_ended_ == 0) copies_.record_reading(tree);
    pss_read_s_ = now_s;
    left_by_ended_ = tree.faulted = 0;
  }
  if (!ended.empty()) {
    if (!pages_of) left_by_ended_ += last_.shared_anonymous;
    for (ProcessWatch& watch : watches_) watch.gauge().let_inherit();
  }
  tree.files_in_ram = ram_files_.resident(tree.segment_rss);
  tree.pss += copies_.estimate(tree) + tree.files_in_ram;
  tree.pss_read_s = pss_read_s_;
  return tree;
}

std::optional<proc::PageTotals> RankWatch::read_pss(ProcessWatch& watch) {
  const auto totals = watch.probe().page_totals();
  const auto& status = watch.status().memory;
  if (!totals || !status || !watch.gauge().wants_data_bound(*status)) return totals;
  const std::vector<proc::Area> areas = proc::parse_areas(watch.probe().read("maps"));
  const std::vector<AreaRole> roles = roles_of(areas, ram_files_.devices(watch.probe()));
  Bytes data = 0;
  for (std::size_t index = 0; index < areas.size(); ++index)
    data += roles[index] == AreaRole::data_file ? static_cast<Bytes>(areas[index].end - areas[index].start) : 0;
  // It may have let go of a file between the two readings.
  const auto after = watch.probe().status().memory;
  if (!areas.empty() && after)
    watch.gauge().bound_data(*status, data + std::max<Bytes>(0, status->files - after->files));
  return totals;
}

std::vector<ProcessWatch*> RankWatch::running() {
  std::vector<ProcessWatch*> found;
  for (ProcessWatch& watch : watches_) {
    if (watch.facts().end.kind == EndKind::running && watch.status().memory) found.push_back(&watch);
  }
  return found;
}

void RankWatch::follow_ram_files(double age_s) {
  const bool is_due = ram_files_.is_due(age_s, last_.pss);
  if ((!is_due && !ram_files_.may_have_grown()) || launch_.job().mode() == name_of(Mode::system)) return;
  RamFiles::Writers writers;
  for (const ProcessWatch* watch : running()) {
    writers.processes.push_back(&watch->probe());
    writers.segment_rss = std::max(writers.segment_rss, watch->status().memory->segments);
  }
  for (const auto& [id, process] : record_.processes) {
    if (process.facts.peaks[index_of(MemoryKind::shared)].bytes == 0) continue;
    for (const Usage& usage : process.usage)
      writers.ever_mapped += usage.kind == MemoryKind::shared ? std::min(usage.allocated, Bytes{1} << 50) : 0;
  }
  is_due ? ram_files_.scan(writers, age_s) : ram_files_.follow_writes(writers);
}

OwnerPace::Levels RankWatch::levels_of(const Resident& tree) const {
  OwnerPace::Levels levels{tree.pss, tree.file_rss};
  for (const ProcessWatch& watch : watches_) {
    if (watch.status().memory) levels.huge_pool += watch.status().memory->huge_pool;
    for (const MemoryKind kind : {MemoryKind::heap, MemoryKind::mapped}) {
      if (watch.header() != nullptr)
        levels.requested += std::clamp<Bytes>(watch.header()->totals[index_of(kind)].live, 0, Bytes{1} << 50);
    }
  }
  return levels;
}

RankNow RankWatch::rank_now(const Resident& tree) const {
  RankNow now{{}, tree.page_tables, ram_files_.account(tree.segment_rss), tree.shared_pss - tree.segment_pss};
  for (const ProcessWatch& watch : watches_) {
    if (watch.pss() > 0) now.processes.push_back(watch.id());
  }
  return now;
}

void RankWatch::record_tree_peak(const Resident& tree, double now_s) {
  record_.facts.tree_rss.raise(tree.rss + tree.spike, now_s);
  Bytes highest = tree.pss + tree.spike;
  for (const ProcessWatch& watch : watches_) highest = std::max(highest, watch.peak_need());
  if (highest <= record_.facts.tree_pss.bytes) return;
  record_.facts.tree_pss = {highest, now_s};
  for (auto& [id, process] : record_.processes) process.facts.at_tree_peak = 0;
  for (const ProcessWatch& watch : watches_) watch.facts().at_tree_peak = watch.pss();
  peak_account_.follow_peak([&] {
    // What came and went between two readings is only in the ledgers' own peaks.
    for (ProcessWatch* watch : tree.spike > highest / 100 ? running() : std::vector<ProcessWatch*>())
      watch->settle_ledger(now_s);
    return rank_now(tree);
  });
}

// It is a true reading of PSS too, which takes the place of `tree`.
void RankWatch::read_owners(Resident& tree, double now_s) {
  const double began_s = os::thread_cpu_s();
  const double age_s = now_s - record_.facts.start_s;
  const std::vector<ProcessWatch*> processes = running();
  OwnerReader::Result owners = owner_reader_.read(processes, ram_files_, now_s);
  if (!processes.empty() && owners.totals.size() == processes.size()) {
    const auto totals_of = [&](const ProcessWatch& watch) {
      const auto found = owners.totals.find(watch.id());
      return found == owners.totals.end() ? std::nullopt : std::optional(found->second);
    };
    const Bytes highest = tree.spike > 0 ? tree.pss + tree.spike : 0;
    for (ProcessWatch* watch : processes) watch->gauge().correct_own(owners.own[watch->id()]);
    tree = read_processes(now_s, totals_of);
    tree.spike = std::max(tree.spike, highest - tree.pss);
    pss_pace_.record_reading(tree, age_s, std::nullopt);
    Bytes whole = tree.page_tables + tree.files_in_ram;
    for (ProcessWatch* watch : processes) {
      Account& account = owners.reading.processes[watch->id()].account;
      take_off(account, watch->gauge().inherited(), [](const OwnerKey& key) {
        return key.owner == OwnerKind::code || key.owner == OwnerKind::shared || key.is_shared;
      });
      whole += need_of(account);
    }
    peak_account_.take_reading(std::move(owners.reading), whole, rank_now(tree));
    record_tree_peak(tree, now_s);
  }
  owner_pace_.record_reading(levels_of(tree), age_s, os::thread_cpu_s() - began_s);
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
    std::erase_if(adopted_,
                  [&](const auto& file) { return file.second == id && unlink((folder_ / file.first).c_str()) == 0; });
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
