// The part of RankWatch that reads what its processes hold together, and follows their peak.
#include <algorithm>

#include "agent/account/area_roles.h"
#include "agent/watch/rank_watch.h"
#include "share/lib/os/clock.h"
#include "share/lib/protocol/launch_mode.h"

namespace memtrace::agent {
namespace {

constexpr Bytes kNotablyShared = 4 << 20;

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

Bytes fall_from_peak(const layout::Total& total) {
  const Bytes peak = std::clamp<Bytes>(total.peak, 0, Bytes{1} << 50);
  return peak - std::clamp<Bytes>(total.live, 0, peak);
}

}  // namespace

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
  Bytes unmapped = 0;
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
    if (watch.header() != nullptr) {
      drivers_ |= watch.header()->drivers;
      unmapped += fall_from_peak(watch.header()->totals[index_of(MemoryKind::shared)]);
    }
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
  // A file that was filled through a mapping, and then unmapped, is in the high-water mark too.
  tree.spike -= std::clamp<Bytes>(tree.files_in_ram - last_.files_in_ram, 0, std::min(tree.spike, unmapped));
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
    for (const Usage& usage : process.usage) {
      if (usage.kind != MemoryKind::shared) continue;
      writers.ever_mapped += std::min(usage.allocated, Bytes{1} << 50);
      writers.now_mapped += std::min(usage.live, Bytes{1} << 50);
    }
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

}  // namespace memtrace::agent
