#include "aggregator/store/upgrade.h"

#include "aggregator/store/schema.h"

namespace memtrace::aggregator {
namespace {

// Version 1 has no table of gaps, only warnings. The process's command stands between the two parts of each.
struct OldWarning {
  GapKind kind;
  std::string_view before;
  std::string_view after;
};

using layout::Loss;
constexpr std::array kWarningsOfVersion1{
    OldWarning{GapKind::no_ledger, "no allocation of ", " was seen, so it has process figures only"},
    OldWarning{GapKind::not_woken, "", " did not wake, so it has process figures only"},
    OldWarning{GapKind::ledger_overwritten, "", " overwrote memtrace's records"},
    OldWarning{GapKind::agent_suspended, "", "its agent was suspended for so long"},
    OldWarning{GapKind::unkept_marks, "", "there was no room for more marks"},
    OldWarning{gap_of(Loss::no_stack), "", " had no room for more call stacks"},
    OldWarning{gap_of(Loss::no_room_for_block), "", " had no memory to record some allocations"},
    OldWarning{gap_of(Loss::missed_free), "", " freed some blocks behind memtrace's back"},
    OldWarning{gap_of(Loss::no_unwinder), "", " could not load libunwind"},
    OldWarning{gap_of(Loss::unknown_python), "", " is a Python whose frames memtrace cannot read"},
    OldWarning{gap_of(Loss::mark), "", " made more marks than are kept"},
    OldWarning{gap_of(Loss::own_allocator), "", " has an allocator linked into its executable"},
    OldWarning{gap_of(Loss::no_cupti), "", " uses CUDA, but libcupti was not found"},
    OldWarning{gap_of(Loss::cupti_failed), "", " uses CUDA, but CUPTI refused to start"},
    OldWarning{gap_of(Loss::cupti_taken), "", " has a CUDA profiler of its own"},
    OldWarning{gap_of(Loss::no_back_end), "", " uses CUDA, but this memtrace was built without"},
    OldWarning{gap_of(Loss::unknown_mpi), "", " has an MPI that is neither"},
};

void upgrade_from_1(Job& job) {
  for (auto& [number, rank] : job.ranks) {
    std::vector<Gap>& gaps = rank.tables.gaps;
    for (const std::string& warning : rank.facts.warnings) {
      for (const auto& [kind, before, after] : kWarningsOfVersion1) {
        const std::size_t end = warning.find(after, before.size());
        if (!warning.starts_with(before) || end == std::string::npos) continue;
        gaps.push_back({kind, warning.substr(before.size(), end - before.size()), std::nullopt, std::nullopt});
      }
    }
    // A rank kept only 16 warnings, and this one came last.
    const ProcessFacts& main = rank.main().facts;
    if (gaps.empty() && rank.end_delivered && !main.has_ledger && job.facts.mode != Mode::system)
      gaps.push_back({GapKind::no_ledger, main.command, std::nullopt, std::nullopt});
  }
}

constexpr std::array kUpgrades{upgrade_from_1};
static_assert(std::ssize(kUpgrades) + 1 == schema::kFormatVersion);

}  // namespace

void upgrade(Job& job, std::int64_t version) {
  for (; version < schema::kFormatVersion; ++version) kUpgrades.at(version - 1)(job);
}

}  // namespace memtrace::aggregator
