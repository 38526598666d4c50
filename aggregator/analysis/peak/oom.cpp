#include "aggregator/analysis/peak/oom.h"

#include <algorithm>
#include <csignal>
#include <set>

#include "aggregator/analysis/peak/device_oom.h"
#include "aggregator/analysis/peak/oom_terms.h"

namespace memtrace::analysis {
namespace {

using Evidence = Oom::Evidence;
using Verdict = Oom::Verdict;

// A runtime may take this long to print a backtrace and abort the job.
constexpr double kDyingS = 5;
constexpr double kAbsurdBytes = 0x1p44;
constexpr std::int64_t kSpareMappings = 8;
constexpr std::size_t kSites = 10;

bool is_killed(const End& end) { return end == End{EndKind::signal, SIGKILL} || end.kind == EndKind::lost; }

Verdict verdict_for(MemoryKind kind) {
  return kind == MemoryKind::heap     ? Verdict::host_heap
         : kind == MemoryKind::pinned ? Verdict::host_pinned
                                      : Verdict::host_mapped;
}

Verdict verdict_for(const NamedOwner& owner) {
  if (owner.place && owner.kind != OwnerKind::thread_stacks) return verdict_for(owner.place->kind);
  const bool is_mapped = owner.kind == OwnerKind::static_data || owner.kind == OwnerKind::thread_stacks ||
                         owner.kind == OwnerKind::shared || owner.kind == OwnerKind::files_in_ram;
  return is_mapped ? Verdict::host_mapped : Verdict::host_heap;
}

class Inquest {
 public:
  Inquest(const Job& job, const Overview& overview, const Sites& sites, Aftermath aftermath)
      : job_(job), overview_(overview), sites_(sites) {
    oom_.aftermath = std::move(aftermath);
    if (job.finished) oom_.aftermath.collection = Collection::ended;
  }

  Oom hold() {
    oom_.rank = first_failure(job_);
    sort_failures();
    if (oom_.fatal && oom_.fatal->failure->is_stack_overflow()) {
      judge_overflow();
    } else if (oom_.fatal) {
      judge_refusal();
    } else if (!find_oom_kill() && !find_stop_at_limit()) {
      judge_other_end();
      hear_slurm();
    }
    if (oom_.rank) {
      if (oom_.process == nullptr) oom_.process = &rank().main();
      for (const auto& [number, each] : job_.ranks) {
        if (was_ended_by_launcher(job_, number, oom_.rank)) oom_.ended_by_launcher.push_back(number);
      }
      const bool on_device = oom_.fatal && is_on_device(oom_.fatal->failure->kind);
      on_device ? explain_device_refusal(job_, overview_, sites_, oom_) : account();
      sum_components();
    }
    if (needs_blame_) blame();
    if (oom_.verdict == Verdict::unknown) oom_.is_certain = false;
    if (oom_.evidence == Evidence::unfinished) oom_.stand = find_present_danger(job_);
    return std::move(oom_);
  }

 private:
  [[nodiscard]] const Rank& rank() const { return job_.ranks.at(*oom_.rank); }

  [[nodiscard]] const NodeOverview& node() const {
    return *std::ranges::find(overview_.nodes, rank().host, &NodeOverview::host);
  }

  [[nodiscard]] bool is_fatal(int number, const Process& process, const Failure& failure) const {
    const RankFacts& facts = job_.ranks.at(number).facts;
    if (!facts.failed() || &failure != &process.tables.failures.back() || process.facts.end == End{EndKind::exit, 0})
      return false;
    const double lived_s = std::min(facts.end_s, job_.ranks.at(*oom_.rank).facts.end_s) - failure.time_s;
    // No program answers a refusal with these signals, but a launcher answers its MPI_Abort with them.
    const bool ended_from_outside =
        facts.end.kind != EndKind::exit &&
        std::ranges::count(std::array{SIGKILL, SIGTERM, SIGINT}, facts.end.code.value_or(0)) != 0;
    return lived_s < (!ended_from_outside ? kDyingS : job_.facts.size > 1 && facts.end.code == SIGTERM ? 1.5 : 0);
  }

  void sort_failures() {
    for (const auto& [number, each] : job_.ranks) {
      for (const auto& [id, process] : each.processes) {
        oom_.failures += process.facts.failures;
        for (const Failure& failure : process.tables.failures) {
          const FailedAllocation failed{number, &process, &failure, sites_.site_of(failure.stack, failure.kind),
                                        failure.size >= kAbsurdBytes};
          if (!is_fatal(number, process, failure)) {
            // A runtime that lives through an overflow, as Java's does, has told the program of it.
            failure.is_stack_overflow() ? static_cast<void>(--oom_.failures) : oom_.survived.push_back(failed);
          } else if (!oom_.fatal || failure.time_s < oom_.fatal->failure->time_s) {
            oom_.fatal = failed;
          }
        }
      }
    }
    if (!oom_.fatal) return;
    // Those just before it are the same death: a runtime tries again, or frees something and tries again.
    std::erase_if(oom_.survived, [this](const FailedAllocation& other) {
      return other.process == oom_.fatal->process && other.failure->time_s > oom_.fatal->failure->time_s - 0.1;
    });
  }

  void set_limit(std::optional<std::int64_t> limit, LimitSource source, std::optional<Bytes> used) {
    oom_.limit = limit > 0 ? limit : std::nullopt;
    oom_.limit_source = oom_.limit ? source : LimitSource::unknown;
    oom_.used = used;
  }

  void take_node_limit() { set_limit(rank().limits().limit, rank().limits().source, node().peak.bytes); }

  void judge_overflow() {
    const Failure& failure = *oom_.fatal->failure;
    oom_.rank = oom_.fatal->rank;
    oom_.process = oom_.fatal->process;
    oom_.evidence = Evidence::overflow;
    oom_.verdict = Verdict::stack;
    oom_.limit = failure.stack_limit;
    oom_.used = static_cast<Bytes>(std::min(failure.size, 0x1p62));
  }

  void judge_refusal() {
    const Failure& failure = *oom_.fatal->failure;
    oom_.rank = oom_.fatal->rank;
    oom_.process = oom_.fatal->process;
    oom_.evidence = Evidence::refused;
    if (is_on_device(failure.kind)) return;
    oom_.verdict = verdict_for(failure.kind);
    const Limits& limits = rank().limits();
    // An allocator asks the kernel for more than it is asked for: glibc, for 128 MiB to make an arena.
    const auto would_pass = [&](std::optional<Bytes> limit) {
      return limit &&
             static_cast<double>(failure.virtual_size + (128 << 20)) + failure.size > static_cast<double>(*limit);
    };
    if (failure.kind == MemoryKind::shared && failure.error == ENOSPC) {
      set_limit(limits.shm_size, LimitSource::dev_shm, limits.shm_size.value_or(0) - limits.shm_free.value_or(0));
    } else if (limits.max_mappings && failure.mappings >= *limits.max_mappings - kSpareMappings) {
      set_limit(limits.max_mappings, LimitSource::max_map_count, failure.mappings);
    } else if (would_pass(failure.address_limit) &&
               (!failure.data_limit || failure.address_limit <= failure.data_limit)) {
      set_limit(failure.address_limit, LimitSource::rlimit_as, failure.virtual_size);
    } else if (would_pass(failure.data_limit)) {
      set_limit(failure.data_limit, LimitSource::rlimit_data, std::nullopt);
    } else {
      set_limit(node().node.memory, LimitSource::node, node().peak.bytes);
    }
  }

  bool find_oom_kill() {
    std::optional<double> earliest_s;
    for (const auto& [number, each] : job_.ranks) {
      if (each.facts.recovered) continue;  // with its whole group, so it was not chosen
      for (const auto& [id, process] : each.processes) {
        if (process.facts.end.kind != EndKind::oom || (earliest_s && process.facts.end_s >= *earliest_s)) continue;
        earliest_s = process.facts.end_s;
        oom_.rank = number;
        oom_.process = &process;
      }
    }
    if (!earliest_s) return false;
    oom_.evidence = Evidence::oom_kill;
    needs_blame_ = true;
    take_node_limit();
    for (const Danger& danger : rank().tables.dangers) {
      if (danger.is_reached_above(oom_.limit.value_or(0))) set_limit(danger.limit, danger.source, oom_.used);
    }
    return true;
  }

  // Whether something else is known to have ended the job by then.
  [[nodiscard]] bool has_other_cause(double at_s) const {
    constexpr std::array kOtherStates{"COMPLETED", "TIMEOUT", "DEADLINE", "NODE_FAIL", "PREEMPTED"};
    const auto timed_out = [](const auto& each) { return slurms_cause(each.second) == EndCause::time_limit; };
    const std::string& state = oom_.aftermath.slurm_state;
    // A script may end well after its step was killed.
    const bool is_told =
        std::ranges::count(kOtherStates, state) > 0 && (state != "COMPLETED" || oom_.aftermath.state_of_step);
    return is_told || std::ranges::any_of(job_.ranks, timed_out) ||
           (oom_.rank && rank().end_delivered && rank().facts.end_s < at_s);
  }

  bool find_stop_at_limit() {
    const Aftermath& aftermath = oom_.aftermath;
    const bool step_ran_out = aftermath.slurm_says_oom() && aftermath.state_of_step;
    const auto stand = find_last_stand(job_, overview_, aftermath.collection, aftermath.slurm_says_oom());
    if (!stand || (!stand->is_counted && !step_ran_out && has_other_cause(stand->danger.time_s))) return false;
    const bool is_at_limit = stand->danger.is_at_limit();
    oom_.stand = stand;
    oom_.rank = stand->rank;
    oom_.evidence = stand->is_counted ? Evidence::group_kill
                    : is_at_limit     ? Evidence::stops_at_limit
                                      : Evidence::slurms_word;
    oom_.is_certain = stand->is_counted || step_ran_out || (aftermath.slurm_says_oom() && is_at_limit);
    set_limit(stand->danger.limit, stand->danger.source, stand->danger.used);
    needs_blame_ = true;
    return true;
  }

  // Of a kill that the kernel's count does not explain.
  void hear_slurm() {
    const bool is_unexplained =
        oom_.evidence == Evidence::kill_no_counter || oom_.evidence == Evidence::kill_not_counted;
    if (!is_unexplained || !oom_.aftermath.slurm_says_oom()) return;
    oom_.evidence = Evidence::slurms_word;
    oom_.is_certain = oom_.aftermath.state_of_step;
    needs_blame_ = true;
  }

  void judge_other_end() {
    for (const auto& [number, each] : job_.ranks) {
      if (!oom_.rank && each.facts.end.kind == EndKind::lost) oom_.rank = number;
    }
    if (!oom_.rank) {
      const std::vector<JobGap> gaps = gaps_for(overview_.gaps, Question::peak);
      oom_.evidence = gaps.empty()                               ? Evidence::no_failure
                      : gaps.front().kind == GapKind::unfinished ? Evidence::unfinished
                                                                 : Evidence::ranks_missing;
      oom_.verdict = gaps.empty() ? Verdict::none : Verdict::unknown;
      return;
    }
    const Limits& limits = rank().limits();
    take_node_limit();
    if (rank().facts.end == End{EndKind::signal, SIGBUS} && limits.shm_free && *limits.shm_free < 1 << 20) {
      oom_.evidence = Evidence::bus_error;
      oom_.verdict = Verdict::host_mapped;
      set_limit(limits.shm_size, LimitSource::dev_shm, limits.shm_size);
    } else if (!is_killed(rank().facts.end)) {
      oom_.evidence = Evidence::other_failure;
    } else if (limits.oom_counter.empty() || !rank().end_delivered) {
      oom_.evidence = Evidence::kill_no_counter;
      oom_.verdict = Verdict::unknown;
    } else {
      // Slurm and daemons such as earlyoom kill for memory too, and the kernel does not count that.
      oom_.evidence = Evidence::kill_not_counted;
      const Bytes used = std::max(node().peak.bytes, limits.used.value_or(0));
      oom_.verdict = limits.limit > 0 && used > limits.limit / 10 * 8 ? Verdict::unknown : Verdict::none;
    }
  }

  void account() {
    const bool is_per_process =
        oom_.is_at_rlimit() || oom_.limit_source == LimitSource::max_map_count || oom_.verdict == Verdict::stack;
    std::map<std::size_t, Bytes> held;
    std::map<std::size_t, Bytes> grown;
    std::set<std::int64_t> own_pids;
    for (const auto& [number, each] : job_.ranks) {
      if (is_per_process ? number != *oom_.rank : each.host != rank().host) continue;
      oom_.ranks_counted.push_back(number);
      oom_.own += is_per_process ? 0 : each.limits().helpers;
      own_pids.insert(each.pid());
      for (const auto& [id, process] : each.shown().processes) {
        own_pids.insert(process.facts.pid);
        const bool had_ended =
            process.facts.end.kind != EndKind::running && process.facts.end_s < oom_.process->facts.end_s - kDyingS;
        if (is_per_process ? &process != oom_.process : had_ended) continue;
        add_shares(process, has_let_go(process) ? &Usage::at_peak : &Usage::live, sites_, held);
        oom_.own += process.facts.own_bytes;
        for (const RecentGrowth& growth : process.tables.recent_growth) {
          const auto site = sites_.id_of(growth.stack, growth.kind);
          if (site && !is_on_device(growth.kind)) grown[*site] += growth.grown;
          oom_.recent_s = std::max(oom_.recent_s, process.facts.end_s - growth.since_s);
        }
      }
    }
    if (oom_.limit_source == LimitSource::dev_shm)
      std::erase_if(held, [this](const auto& entry) { return sites_[entry.first].kind != MemoryKind::shared; });
    oom_.sites = largest_shares(held, SIZE_MAX);
    // The owners are of the last reading, and the ledgers may have gone far beyond that.
    if (rank().facts.recovered <= rank().facts.tree_pss.bytes / 2)
      oom_.owners = owners_at_peak(job_, oom_.ranks_counted, sites_);
    std::erase_if(oom_.owners, [](const OwnerShare& share) { return !is_needed(share.owner.kind); });
    oom_.owners.resize(std::min(oom_.owners.size(), kSites));
    oom_.recent_growth = largest_shares(grown, kSites);
    for (const Neighbour& neighbour : rank().tables.neighbours) {
      if (own_pids.contains(neighbour.pid) || is_per_process) continue;
      // The agents are counted already.
      if (neighbour.command == "memtrace-aggreg") oom_.own += neighbour.anonymous;
      if (!neighbour.command.starts_with("memtrace")) oom_.outsiders.push_back(neighbour);
    }
  }

  void sum_components() {
    std::map<std::string_view, Bytes> components;
    for (const auto& [site, bytes] : oom_.sites) components[sites_[site].component] += bytes;
    oom_.components.assign(components.begin(), components.end());
    std::ranges::stable_sort(oom_.components, std::greater(), &std::pair<std::string_view, Bytes>::second);
    oom_.sites.resize(std::min(oom_.sites.size(), kSites));
  }

  // As an exception unwinds, the memory that was to blame is freed.
  [[nodiscard]] bool has_let_go(const Process& process) const {
    return oom_.fatal && oom_.fatal->process == &process &&
           sum_usage(process, MemoryKind::heap).live().value < oom_.fatal->failure->heap / 2;
  }

  void blame() {
    Bytes outside = 0;
    for (const Neighbour& outsider : oom_.outsiders) outside += outsider.anonymous;
    std::map<Verdict, Bytes> held{{Verdict::host_heap, 0}};
    for (const auto& [site, bytes] : oom_.sites) {
      if (oom_.owners.empty() || sites_[site].kind == MemoryKind::pinned) held[verdict_for(sites_[site].kind)] += bytes;
    }
    for (const auto& [owner, bytes, ranks] : oom_.owners) {
      if (owner.kind != OwnerKind::code) held[verdict_for(owner)] += bytes;
    }
    // With only some ranks recorded, an outsider may be the job's own.
    const bool has_every_rank = std::ssize(job_.ranks) == job_.facts.size;
    const bool is_foreign =
        has_every_rank ||
        std::ranges::count(oom_.outsiders, oom_.process->facts.command.substr(0, 15), &Neighbour::command) == 0;
    oom_.verdict = outside > node().peak.bytes && is_foreign
                       ? Verdict::other_process
                       : std::ranges::max_element(held, {}, &decltype(held)::value_type::second)->first;
  }

  const Job& job_;
  const Overview& overview_;
  const Sites& sites_;
  Oom oom_;
  bool needs_blame_ = false;  // the node ran out, and nothing says of which kind of memory
};

}  // namespace

Oom explain_oom(const Job& job, const Overview& overview, const Sites& sites, Aftermath aftermath) {
  Oom oom = Inquest(job, overview, sites, std::move(aftermath)).hold();
  name_framework_blocks(job, sites, oom);
  return oom;
}

}  // namespace memtrace::analysis
