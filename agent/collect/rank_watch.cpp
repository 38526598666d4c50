#include "agent/collect/rank_watch.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>

#include <algorithm>

#include "agent/os/clock.h"
#include "agent/protocol/limits.h"
#include "runtime/layout/rank_folder.h"

namespace memtrace {
namespace {

// Costly readings wait this many times their own CPU time, so each takes at most 0.1% of a core.
constexpr double kPacing = 1000;
// While a run is young its memory moves fast, and a few readings cost little.
constexpr double kYoungPacing = 100;
constexpr double kYoungS = 3;
constexpr int kMaxRounds = 4;

End end_from(int wait_status) {
  return WIFSIGNALED(wait_status) ? End{EndKind::signal, WTERMSIG(wait_status)}
                                  : End{EndKind::exit, WEXITSTATUS(wait_status)};
}

}  // namespace

RankWatch::RankWatch(const wire::Launch& launch, fs::path folder) : launch_(launch), folder_(std::move(folder)) {
  record_.facts.start_s = launch.started_s();
  add_watch(launch.pid(), true, launch.started_s()).facts().command = fs::path(launch.job().command(0)).filename();
}

ProcessWatch& RankWatch::add_watch(std::int64_t pid, bool visible, double start_s) {
  const std::size_t budget = series_budget(launch_.job().size());
  return watches_.emplace_back(record_, pid, visible, start_s, budget);
}

Resident RankWatch::read(double now_s) {
  const double age_s = now_s - record_.facts.start_s;
  const double pacing = age_s < kYoungS ? kYoungPacing : kPacing;
  if (now_s >= next_child_search_s_) {
    const double began_s = thread_cpu_s();
    find_children_without_ledgers(now_s);
    next_child_search_s_ = now_s + std::max(0.1, pacing * (thread_cpu_s() - began_s));
  }
  // A process may make a ledger just before it ends, so ledgers are looked for after each look at the processes.
  for (int round = 0; round < kMaxRounds; ++round) {
    for (ProcessWatch& watch : watches_) watch.look();
    if (!adopt_new_ledgers()) break;
  }

  // All processes have their PSS read together, since a fork moves shares between them.
  const bool with_pss = now_s >= next_pss_s_;
  const double began_s = with_pss ? thread_cpu_s() : 0;
  Resident tree;
  for (ProcessWatch& watch : watches_) {
    if (watch.facts().end.kind != EndKind::running) continue;
    tree.add(watch.read(now_s, with_pss));
    record_.facts.tree_pss.raise(watch.facts().peak_pss.value_or(0), now_s);
    follow_mpi(watch);
  }
  if (with_pss) {
    pss_read_s_ = now_s;
    next_pss_s_ = now_s + pacing * (thread_cpu_s() - began_s);
  }
  tree.pss_read_s = pss_read_s_;

  record_.facts.end_s = now_s;
  record_.facts.tree_pss.raise(tree.pss + tree.spike, now_s);
  record_.tree_pss.observe(age_s, tree.pss + tree.spike);
  record_.tree_pss.observe(age_s, tree.pss);
  retire_ended();
  return tree;
}

bool RankWatch::adopt_new_ledgers() {
  const std::size_t before = adopted_.size();
  for (const std::string& name : names_in(folder_)) {
    if (!name.ends_with(layout::kLedgerSuffix) || adopted_.contains(name)) continue;
    if (auto ledger = LedgerReader::open(Descriptor::open(folder_ / name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK))) {
      adopted_[name] = adopt(std::move(*ledger));
    }
  }
  return adopted_.size() > before;
}

std::uint32_t RankWatch::adopt(LedgerReader ledger) {
  const layout::Header& header = ledger.header();
  const double start_s = std::clamp(static_cast<double>(header.started_ns) * 1e-9, record_.facts.start_s, now_s());
  const auto known = std::ranges::find_if(watches_, [&](const ProcessWatch& watch) {
    return watch.facts().end.kind == EndKind::running && watch.is_same_process(header);
  });
  ProcessWatch* watch = known == watches_.end() ? nullptr : &*known;
  if (watch == nullptr || watch->facts().has_ledger) {
    if (watch != nullptr) watch->note_exec(start_s);
    const bool replaces_root = watch != nullptr && watch->id() == root_;
    watch = &add_watch(header.pid, header.pid_namespace == own_pid_namespace(), start_s);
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
    if (unknown_children_.contains(child) && ProcessProbe(child).status().alive) add_watch(child, true, now_s);
  }
  unknown_children_ = std::move(unknown);
}

void RankWatch::follow_mpi(const ProcessWatch& watch) {
  const layout::Header* header = watch.header();
  if (header == nullptr || header->mpi_ns[0] == 0) return;
  if (!std::exchange(main_called_mpi_, true)) record_.facts.main_process = watch.id();
  if (header->mpi_size != 0 && (header->mpi_size != launch_.job().size() || header->mpi_rank != launch_.rank())) {
    record_.warn(
        "MPI's ranks are not those that memtrace was started as, so they are shown as child processes or in "
        "files of their own. Put memtrace after the launcher, as in `mpirun -n 4 memtrace ./app`");
  }
  if (watch.id() != record_.facts.main_process) return;
  for (std::size_t moment = 0; moment < layout::kMpiMoments; ++moment) {
    if (header->mpi_ns[moment] != 0) record_.facts.mpi_s[moment] = static_cast<double>(header->mpi_ns[moment]) * 1e-9;
  }
}

void RankWatch::retire_ended() {
  watches_.remove_if([this](const ProcessWatch& watch) {
    const std::uint32_t id = watch.id();
    if (watch.facts().end.kind == EndKind::running) return false;
    watch.report_unattributed();
    if (id == root_) root_end_ = watch.facts().end;
    std::erase_if(adopted_,
                  [&](const auto& file) { return file.second == id && unlink((folder_ / file.first).c_str()) == 0; });
    if (id != root_ && id != record_.facts.main_process) record_.retire(id);
    return true;
  });
}

void RankWatch::finish(const std::optional<wire::ProgramEnded>& ended) {
  for (const ProcessWatch& watch : watches_) watch.facts().end.kind = EndKind::detached;
  watches_.clear();
  ProcessFacts& root = record_.processes.at(root_).facts;
  if (ended) {
    // A killed process left no last words, but the kernel kept its high-water mark, or that of a larger child.
    if (root.end.kind == EndKind::lost && record_.processes.size() == 1 && ended->max_rss() > root.peak_rss) {
      root.peak_rss = ended->max_rss();
    }
    root.end = end_from(ended->wait_status());
  }
  record_.facts.end = root.end;

  for (const auto& [id, process] : record_.processes) {
    if (id == record_.facts.main_process && !process.facts.has_ledger) {
      record_.warn(fmt::format(
          "no allocation of {} was seen, so it has process figures only. It is static or setuid, or had no room for "
          "a ledger: link it dynamically, and check the space in /dev/shm and ulimit -f",
          process.facts.command));
    }
    if (process.facts.largest_interval != 0 &&
        launch_.settings().sampling() == static_cast<std::uint32_t>(layout::Sampling::exact)) {
      record_.warn(
          fmt::format("{} had too many live blocks for --exact, so its figures are estimates", process.facts.command));
    }
  }
}

}  // namespace memtrace
