#include "agent/watch/limit_watch.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "share/lib/proc/proc.h"
#include "share/lib/text/units.h"

namespace memtrace::agent {
namespace {

constexpr double kLimitsEveryS = 5;
constexpr std::size_t kKillCounts = 4;
constexpr std::size_t kUses = 6;
constexpr double kSoonS = 600;
constexpr Bytes kLeastRise = 1 << 20;

bool may_be_killed(const End& end) { return end.kind == EndKind::lost || end == End{EndKind::signal, SIGKILL}; }

}  // namespace

void LimitWatch::read_limits(const Use& use) {
  next_limits_s_ = use.time_s + std::clamp(use.time_s - record_.facts.start_s, 0.5, kLimitsEveryS);
  Limits limits = probe_.read(record_.tables.slurm.empty() ? std::nullopt : record_.tables.slurm[0].requested);
  // Its own PSS, which only a new peak of its RSS can have raised much.
  if (rusage own{}; getrusage(RUSAGE_SELF, &own) == 0 && own.ru_maxrss > own_rss_kib_ + own_rss_kib_ / 32) {
    own_rss_kib_ = own.ru_maxrss;
    limits.helpers = proc::ProcessProbe(getpid()).page_totals().value_or(proc::PageTotals()).pss;
  }
  for (const Limits& earlier : record_.tables.limits) {
    if (use.rank < rank_at_page_cache_) limits.page_cache = earlier.page_cache;
    if (use.rank == 0) limits.address_limit = earlier.address_limit;
    limits.helpers = std::max(limits.helpers, earlier.helpers);
  }
  rank_at_page_cache_ = std::max(rank_at_page_cache_, use.rank - use.rank / 20);
  record_.tables.limits = {limits};
  if (const auto kills = probe_.oom_kills()) kills_.push_back(*kills);
  if (kills_.size() > kKillCounts) kills_.pop_front();
}

std::optional<std::string> LimitWatch::read(const Use& use) {
  if (use.time_s >= next_limits_s_ && (use.rank > 0 || record_.tables.limits.empty())) read_limits(use);
  const double step_s = std::clamp((use.time_s - record_.facts.start_s) / 20, 0.5, 30.0);
  if (use.rank == 0 || (!uses_.empty() && use.time_s < uses_.back().time_s + step_s)) return std::nullopt;
  uses_.push_back(use);
  uses_.back().addresses = record_.processes.at(record_.facts.main_process).facts.peak_virtual.value_or(0);
  if (uses_.size() > kUses) uses_.pop_front();
  RankFacts& facts = record_.facts;
  if (facts.warned_s) {
    facts.nears_limit = use.rank > uses_[kUses / 2].rank + kLeastRise;
    return std::nullopt;
  }
  auto warning = foresee();
  if (warning) facts.warned_s = use.time_s;
  facts.nears_limit = warning.has_value();
  return warning;
}

std::optional<std::string> LimitWatch::foresee() const {
  const auto stalls = [](const Use& a, const Use& b) { return b.rank <= a.rank; };
  if (uses_.size() < kUses || std::ranges::adjacent_find(uses_, stalls) != uses_.end()) return std::nullopt;
  const Use& then = uses_.front();
  const Use& now = uses_.back();
  const Limits& limits = record_.tables.limits.front();
  const double own_rate = static_cast<double>(now.rank - then.rank) / (now.time_s - then.time_s);
  const double node_rate = static_cast<double>(now.node - then.node) / (now.time_s - then.time_s);

  // Start-up looks like a leak too, so the limit must be near in both bytes and time.
  const auto warn = [&](Bytes limit, Bytes used, double rate, const char* what) -> std::optional<std::string> {
    const double left_s = static_cast<double>(limit - used) / rate;
    if (rate <= 0 || used < limit / 2 || left_s < 0 || left_s > kSoonS) return std::nullopt;
    return fmt::format("grows by {}/s. At this rate {} of {} is reached in about {}",
                       text::format_size(static_cast<Bytes>(own_rate)), what, text::format_size(limit),
                       text::format_time(left_s));
  };
  const bool takes_part = own_rate * 256 > node_rate;
  auto for_node = takes_part
                      ? warn(limits.limit, std::max(now.node, limits.used.value_or(0)), node_rate, "its node's limit")
                      : std::nullopt;
  if (for_node || !limits.address_limit) return for_node;
  const double address_rate = static_cast<double>(now.addresses - then.addresses) / (now.time_s - then.time_s);
  return warn(*limits.address_limit, now.addresses, address_rate, "its ulimit -v");
}

void LimitWatch::explain_end(const std::function<bool(std::int64_t, std::int64_t)>& claim) {
  RankFacts& rank = record_.facts;
  if (!rank.failed() && rank.end.kind != EndKind::lost) return;
  const std::int64_t before = kills_.empty() ? INT64_MAX : kills_.front();
  read_limits({rank.end_s, 0, 0});
  Limits reached = record_.tables.limits.front();
  for (const Danger& danger : record_.tables.dangers) {
    if (danger.is_reached_above(reached.limit))
      std::tie(reached.limit, reached.source) = std::tie(danger.limit, danger.source);
  }
  record_.tables.neighbours = probe_.neighbours(reached);

  // Under a script, the process that was killed is not the one whose status the launcher sees.
  ProcessFacts* victim = nullptr;
  for (auto& [id, process] : record_.processes) {
    ProcessFacts& facts = process.facts;
    const bool ended_last = facts.end_s > rank.end_s - kLimitsEveryS;
    if (may_be_killed(facts.end) && ended_last && (victim == nullptr || facts.peak_rss > victim->peak_rss))
      victim = &facts;
  }
  if (victim == nullptr || kills_.empty() || !claim(before, kills_.back())) return;
  victim->end = {EndKind::oom, SIGKILL};
  if (may_be_killed(rank.end)) rank.end = victim->end;
}

}  // namespace memtrace::agent
