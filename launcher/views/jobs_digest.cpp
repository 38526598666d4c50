// Keeps of one job's report what `memtrace jobs` needs.
#include <fmt/core.h>

#include <algorithm>

#include "aggregator/analysis/leaks/causes.h"
#include "aggregator/analysis/peak/peak.h"
#include "launcher/views/jobs_view.h"
#include "launcher/views/phrases.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

using analysis::Amount;
using analysis::JobDigest;
using analysis::JobVerdict;

constexpr std::size_t kKeptOwners = 24;
constexpr Bytes kLeastKeptOneIn = 200;  // of the peak

class Digester {
 public:
  explicit Digester(const Report& report)
      : report_(report), job_(report.job), builds_(analysis::builds_by_path(job_)) {}

  JobDigest make() {
    add_facts();
    add_nodes();
    add_findings();
    add_verdict();
    return std::move(digest_);
  }

 private:
  [[nodiscard]] std::string variable(const char* name) const {
    const auto found = job_.facts.environment.find(name);
    return found == job_.facts.environment.end() ? "" : found->second;
  }
  [[nodiscard]] std::int64_t number(const char* name) const {
    return std::clamp<std::int64_t>(text::to_integer(variable(name)).value_or(0), 0, 1 << 26);
  }

  Amount amount_of(const analysis::Site& site, Bytes bytes) {
    analysis::Origin origin{analysis::keep_place(site),
                            site.at.is_python ? "" : std::string(builds_[site.at.module_path])};
    return {std::make_shared<analysis::Origin>(std::move(origin)), bytes};
  }

  Amount amount_of(const analysis::NamedOwner& owner, Bytes bytes) {
    analysis::Origin origin = owner.place ? *amount_of(*owner.place, 0).origin : analysis::Origin();
    origin.place = analysis::keep_place(owner);
    if (owner.kind != OwnerKind::site || !owner.place) {
      origin.owner = name_of(owner.kind);
      origin.title = owner_phrase(owner);
    }
    origin.cause = analysis::cause_of(owner);
    return {std::make_shared<analysis::Origin>(std::move(origin)), bytes};
  }

  void add_facts() {
    const JobFacts& facts = job_.facts;
    digest_.command = facts.command;
    digest_.program = facts.mode == Mode::system ? "(system)" : analysis::program_of(job_);
    digest_.user = variable("SLURM_JOB_USER");
    digest_.tags = facts.tags;
    digest_.id = facts.id;
    digest_.array = variable("SLURM_ARRAY_JOB_ID");
    digest_.task = variable("SLURM_ARRAY_TASK_ID");
    const bool is_step = facts.id.find('.') != std::string::npos;
    if (!variable("SLURM_JOB_ID").empty() && !is_step && !job_.nodes.empty())
      digest_.allocation = facts.id + " " + job_.nodes.begin()->first;
    digest_.started_unix_s = facts.started_unix_s;
    digest_.duration_s = report_.overview.duration_s;
    digest_.size = facts.size;
    digest_.nodes = std::ssize(report_.overview.nodes);
  }

  // Of Slurm or, without it, by a control group or --mem-limit.
  [[nodiscard]] std::optional<Bytes> request_on(const analysis::NodeOverview& node) const {
    for (const SlurmFacts& slurm : job_.ranks.at(node.ranks.front()).tables.slurm) {
      if (slurm.requested > 0) return slurm.requested;
    }
    return node.limits.limit > 0 && node.limits.source != LimitSource::node ? std::optional(node.limits.limit)
                                                                            : std::nullopt;
  }

  // The variables are those of the first rank's node.
  [[nodiscard]] std::int64_t cpus_on(const analysis::NodeOverview& node) const {
    const Bytes per_cpu = number("SLURM_MEM_PER_NODE") > 0 ? 0 : number("SLURM_MEM_PER_CPU") << 20;
    if (per_cpu > 0 && request_on(node) >= per_cpu) return *request_on(node) / per_cpu;
    if (node.ranks.front() == 0 && number("SLURM_CPUS_ON_NODE") > 0) return number("SLURM_CPUS_ON_NODE");
    return std::ssize(node.ranks) * std::max<std::int64_t>(1, number("SLURM_CPUS_PER_TASK"));
  }

  void add_nodes() {
    constexpr Bytes kStep = 10 << 20;
    const auto& nodes = report_.overview.nodes;
    if (nodes.empty()) return;
    if (std::ssize(job_.ranks) == job_.facts.size && job_.facts.mode != Mode::system) digest_.all_requests = 0;
    for (const analysis::NodeOverview& node : nodes) {
      const auto request = request_on(node);
      const auto advice = analysis::recommended_for(job_, node);
      digest_.all_peaks += node.peak.bytes;
      digest_.all_requests =
          digest_.all_requests && request && advice ? std::optional(*digest_.all_requests + *request) : std::nullopt;
      if (!advice) continue;
      digest_.recommended_mem = std::max(digest_.recommended_mem, advice);
      const std::int64_t cpus = cpus_on(node);
      const Bytes per_cpu = (*advice + cpus * kStep - 1) / (cpus * kStep) * kStep;
      if (per_cpu > digest_.recommended_mem_per_cpu)
        std::tie(digest_.recommended_mem_per_cpu, digest_.cpus) = std::pair(per_cpu, cpus);
    }
    const analysis::NodeOverview& largest =
        *std::ranges::max_element(nodes, {}, [](const auto& node) { return node.peak.bytes; });
    digest_.requested = request_on(largest);
    if (largest.limits.limit > 0) digest_.limit = largest.limits.limit;
    if (largest.peak.bytes <= 0) return;
    digest_.peak = largest.peak.bytes;
    add_largest(largest);
  }

  // Sites count as `diff` has them, which a file without owners allows too.
  void add_largest(const analysis::NodeOverview& node) {
    std::map<std::size_t, Bytes> by_site;
    for (const int rank : node.ranks) {
      for (const auto& [id, process] : job_.ranks.at(rank).shown().processes)
        analysis::add_resident_at_peak(process, report_.sites, by_site);
    }
    std::vector<Amount>& largest = digest_.largest;
    for (const auto& [site, bytes] : analysis::largest_shares(by_site, kKeptOwners + 1))
      largest.push_back(amount_of(report_.sites[site], bytes));
    for (const auto& [owner, bytes, ranks] : analysis::owners_at_peak(job_, node.ranks, report_.sites)) {
      if (owner.kind != OwnerKind::site && is_needed(owner.kind)) largest.push_back(amount_of(owner, bytes));
    }
    std::ranges::stable_sort(largest, std::greater(), &Amount::bytes);
    for (;
         !largest.empty() && (largest.size() > kKeptOwners || largest.back().bytes < node.peak.bytes / kLeastKeptOneIn);
         largest.pop_back())
      digest_.unlisted = largest.back().bytes;
  }

  void add_findings() {
    for (const analysis::Leak& leak : report_.leaks.found) {
      digest_.leaks.push_back(leak.site ? amount_of(report_.sites[*leak.site], leak.live.value)
                                        : amount_of(leak.owner.value_or(analysis::NamedOwner()), leak.live.value));
      digest_.leaks.back().bytes_per_s = leak.bytes_per_s;
    }
    const analysis::Oom& oom = report_.oom;
    if (!oom.ran_out()) return;
    if (oom.verdict == analysis::Oom::Verdict::other_process) {
      digest_.death = {std::make_shared<analysis::Origin>(analysis::Origin{
          .place = {"resident"}, .owner = "other_process", .title = "another process took the memory"})};
    } else if (oom.fatal) {
      digest_.death = amount_of(oom.fatal->site, 0);
    } else if (!oom.owners.empty() || oom.sites.empty()) {
      digest_.death = amount_of(oom.owners.empty() ? analysis::NamedOwner() : oom.owners.front().owner, 0);
    } else {
      digest_.death = amount_of(report_.sites[oom.sites.front().site], 0);
    }
  }

  [[nodiscard]] bool was_detached() const {
    return job_.facts.mode == Mode::attach || std::ranges::any_of(job_.ranks, [](const auto& rank) {
             return rank.second.facts.end.kind == EndKind::detached;
           });
  }

  [[nodiscard]] std::string remark() const {
    const analysis::Oom& oom = report_.oom;
    if (oom.ran_out()) {
      return fmt::format("{}after {}{}", oom.is_certain ? "" : "most likely, ", text::format_time(digest_.duration_s),
                         oom.limit ? ", under " + limit_phrase(*oom.limit, oom.limit_source) : "");
    }
    if (const std::string failure = failure_line(job_); !failure.empty())
      return std::string(text::trimmed(failure.substr(0, failure.find(".\n"))));
    if (digest_.collection == Collection::dead) return "memtrace was killed with it";
    if (!job_.finished)
      return digest_.collection == Collection::running ? "still running" : "still running, or killed with memtrace";
    if (!report_.leaks.gaps.empty()) return fmt::format("gap: {}", name_of(report_.leaks.gaps.front().kind));
    if (!report_.leaks.too_young.empty()) return "a rise at its end is too young to judge";
    if (was_detached()) return "only a part of its time was recorded";
    if (std::ssize(job_.ranks) < job_.facts.size)
      return fmt::format("only {} recorded", text::counted(std::ssize(job_.ranks), "rank"));
    return "";
  }

  void add_verdict() {
    using Verdict = analysis::Leaks::Verdict;
    digest_.leak_verdict = report_.leaks.verdict_name();
    digest_.oom_verdict = report_.oom.verdict_name();
    digest_.collection = report_.oom.aftermath.collection;
    digest_.remark = remark();
    const bool ended_well = report_.overview.complete && !was_cut_short(report_);
    digest_.is_whole = ended_well && !was_detached() && std::ssize(job_.ranks) == job_.facts.size;
    const bool may_leak = report_.leaks.verdict == Verdict::incomplete || !report_.leaks.too_young.empty();
    digest_.verdict = digest_.death             ? JobVerdict::oom
                      : !digest_.leaks.empty()  ? JobVerdict::leak
                      : !ended_well || may_leak ? JobVerdict::incomplete
                                                : JobVerdict::ok;
  }

  const Report& report_;
  const Job& job_;
  std::map<std::string_view, std::string_view> builds_;
  JobDigest digest_;
};

}  // namespace

JobDigest digest_of(const Report& report) { return Digester(report).make(); }

}  // namespace memtrace::cli
