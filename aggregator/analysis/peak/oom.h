// Whether a job ran out of memory, under which limit, and whose memory did it.
#pragma once

#include "aggregator/analysis/peak/last_stand.h"
#include "aggregator/analysis/peak/resident_sites.h"

namespace memtrace::analysis {

struct FailedAllocation {
  int rank;
  const Process* process;
  const Failure* failure;
  Site site;
  bool is_absurd;  // no machine has that much, so its size is a bug
};

// What is found out about a job as its file is read.
struct Aftermath {
  Collection collection = Collection::unknown;
  std::string slurm_state;     // empty if Slurm was not asked, or does not say
  bool state_of_step = false;  // and not of a job, in which something else may have run out

  [[nodiscard]] bool slurm_says_oom() const { return slurm_state == "OUT_OF_MEMORY"; }
};

struct Oom {
  enum class Verdict { none, host_heap, host_pinned, host_mapped, device, other_process, unknown, stack };
  static constexpr std::array kVerdictNames{"none",   "host_heap",     "host_pinned", "host_mapped",
                                            "device", "other_process", "unknown",     "stack"};
  enum class Evidence {
    no_failure,
    unfinished,
    ranks_missing,     // the data stops while the job runs
    other_failure,     // a rank failed in a way that says nothing of memory
    refused,           // an allocation failed, and the rank with it
    overflow,          // a stack did, and the rank failed of it
    oom_kill,          // the kernel counted one
    bus_error,         // with /dev/shm full
    kill_not_counted,  // a SIGKILL, which the kernel did not count
    kill_no_counter,
    stops_at_limit,  // memtrace did not live to see the end
    group_kill,      // and the kernel had counted that
    slurms_word,     // Slurm says so, of an end that shows nothing
  };

  Verdict verdict = Verdict::none;
  Evidence evidence = Evidence::no_failure;
  bool is_certain = true;
  Aftermath aftermath;
  std::optional<LastStand> stand;  // where the data stops or, while the job runs, where it is in danger
  std::optional<int> rank;         // the first to die
  const Process* process = nullptr;
  std::vector<int> ended_by_launcher;

  std::optional<std::int64_t> limit;  // bytes or, for max_map_count, mappings
  LimitSource limit_source{};
  std::optional<Bytes> used;  // of that limit
  std::optional<FailedAllocation> fatal;
  std::vector<FailedAllocation> survived;
  std::int64_t failures = 0;  // of which few are kept

  // Of the ranks that share the limit.
  std::vector<int> ranks_counted;
  std::vector<std::pair<std::string_view, Bytes>> components;
  std::vector<Share> sites;
  std::vector<OwnerShare> owners;  // of what was resident
  std::vector<Share> recent_growth;
  double recent_s = 0;
  Bytes own = 0;
  std::vector<Neighbour> outsiders;

  // If a device refused.
  const DeviceOverview* device = nullptr;
  std::optional<Bytes> unaccounted;  // used there, beyond the job's own calls and the outsiders

  [[nodiscard]] const char* verdict_name() const { return kVerdictNames[static_cast<std::size_t>(verdict)]; }
  [[nodiscard]] bool is_at_rlimit() const {
    return limit_source == LimitSource::rlimit_as || limit_source == LimitSource::rlimit_data;
  }
  // A stack's limit is none of those that bound a job.
  [[nodiscard]] const char* limit_name() const {
    if (verdict != Verdict::stack || !limit) return name_of(limit_source);
    return fatal->failure->call == layout::kMainStack ? "rlimit_stack" : "thread_stack";
  }
  [[nodiscard]] bool ran_out() const { return verdict != Verdict::none && verdict != Verdict::unknown; }
};

// Refers to the job and its overview.
Oom explain_oom(const Job& job, const Overview& overview, const Sites& sites, Aftermath aftermath = {});

}  // namespace memtrace::analysis
