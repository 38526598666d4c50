// What is kept of one job among thousands, so that its file need not be.
// `fields` lists a type's members, for passing it from one process to another.
#pragma once

#include <memory>

#include "aggregator/analysis/compare/site_names.h"
#include "aggregator/model/collection.h"

namespace memtrace::analysis {

// Where memory comes from. Jobs of one program share these.
struct Origin {
  KeptPlace place;
  std::string build{};  // of its module
  std::string owner{};  // the kind of owner; empty for a site
  std::string cause{};  // of growth that is not a leaked allocation
  std::string title{};  // of such an owner, in words

  // Equal for the jobs of one build.
  [[nodiscard]] SiteName name() const;
  void fields(auto visit) { visit(place, build, owner, cause, title); }
};

struct Amount {
  std::shared_ptr<const Origin> origin;
  Bytes bytes = 0;
  double bytes_per_s = 0;  // of a leak, on one rank

  void fields(auto visit) { visit(origin, bytes, bytes_per_s); }
};

// The gravest first. A job that failed in another way is `incomplete`.
enum class JobVerdict : std::uint8_t { oom, leak, incomplete, ok };
inline constexpr std::array kJobVerdictNames{"oom", "leak", "incomplete", "ok"};
constexpr const auto& names_of(JobVerdict /*any*/) { return kJobVerdictNames; }

struct JobDigest {
  std::string file;
  std::string error;  // if it could not be read, and then the rest is empty

  std::vector<std::string> command;
  std::string program;
  std::string user;
  std::map<std::string, std::string> tags;
  std::string id;
  std::string array;  // Slurm's, and the task's index in it
  std::string task;
  std::string allocation;  // equal for the programs that one batch script starts itself, which share its request
  double started_unix_s = 0;
  double duration_s = 0;
  std::int64_t size = 0;
  std::int64_t nodes = 0;

  JobVerdict verdict = JobVerdict::incomplete;
  std::string leak_verdict;
  std::string oom_verdict;
  Collection collection = Collection::unknown;
  std::string remark;     // how it failed, or what its data lacks
  bool is_whole = false;  // every rank was seen from its start to a good end, so its peak is its need

  // Of its largest node.
  std::optional<Bytes> peak;
  std::optional<Bytes> limit;
  std::optional<Bytes> requested;
  std::optional<Bytes> recommended_mem;
  std::optional<Bytes> recommended_mem_per_cpu;
  std::int64_t cpus = 0;  // of the node that needs most for each

  // Summed over its nodes. Null unless each has a request, and every rank was recorded.
  std::optional<Bytes> all_requests;
  Bytes all_peaks = 0;

  std::vector<Amount> leaks;    // worst first
  std::optional<Amount> death;  // the allocation that failed, or what held most
  std::vector<Amount> largest;  // resident at the peak, on its largest node
  Bytes unlisted = 0;           // none of the rest held more

  // Where it ran out, or else its worst leak. Null if it has neither.
  [[nodiscard]] const Origin* blamed() const {
    return death ? death->origin.get() : leaks.empty() ? nullptr : leaks.front().origin.get();
  }

  void fields(auto visit) {
    visit(file, error, command, program, user, tags, id, array, task, allocation, started_unix_s, duration_s, size,
          nodes, verdict, leak_verdict, oom_verdict, collection, remark, is_whole, peak, limit, requested,
          recommended_mem, recommended_mem_per_cpu, cpus, all_requests, all_peaks, leaks, death, largest, unlisted);
  }
};

// The name that its user knows it by: not that of a wrapper such as `env`, nor of an interpreter. For commands
// that are given inline, as to `sh -c`, it is that of the largest process.
std::string program_of(const Job& job);

}  // namespace memtrace::analysis
