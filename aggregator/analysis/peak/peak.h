// What a job's peak was made of, and why other tools give other figures for it.
#pragma once

#include "aggregator/analysis/overview/overview.h"
#include "aggregator/analysis/peak/resident_sites.h"

namespace memtrace::analysis {

struct PartOfPeak {
  const char* name;
  const char* label;
  Bytes Breakdown::*bytes;
  bool is_derived;  // from the ledger, rather than read from the kernel
};
inline constexpr std::array<PartOfPeak, 14> kPartsOfPeak{{
    {"heap", "live heap", &Breakdown::heap, true},
    {"allocator", "held by the allocator", &Breakdown::allocator, true},
    {"mapped", "anonymous mappings", &Breakdown::mapped, true},
    {"stacks", "stacks", &Breakdown::stacks, false},
    {"static", "static data", &Breakdown::static_data, false},
    {"files", "code", &Breakdown::files, false},
    {"shared", "shared memory, its share", &Breakdown::shared, false},
    {"children", "children and other processes", &Breakdown::others, false},
    {"copy_on_write", "copied since a fork", &Breakdown::copied, false},
    {"files_in_ram", "files in RAM", &Breakdown::files_in_ram, false},
    {"page_tables", "page tables", &Breakdown::page_tables, false},
    {"before_attach", "from before the attach", &Breakdown::before_attach, true},
    {"unknown", "of no known owner", &Breakdown::unknown, true},
    {"memtrace", "memtrace itself", &Breakdown::own, false},
}};
Bytes total_of(const Breakdown& parts);
// How far the parts fall short of the rank's peak, as they do in a file that has no owners.
Bytes below_peak(const Rank& rank, const Breakdown& parts);

struct ProcessAtPeak {
  int rank;
  const Process* process;
  std::vector<Share> sites;
};

struct OtherTools {
  std::optional<Bytes> time;
  std::optional<Bytes> massif;
  std::optional<Bytes> top;
  std::optional<Bytes> slurm;
};

struct PeakStory {
  const NodeOverview* node = nullptr;  // the largest of each
  int rank = -1;
  std::optional<ProcessAtPeak> process;
  std::vector<ProcessAtPeak> tree;  // that rank's processes at its peak, largest first
  std::optional<Bytes> recommended_mem;
  OtherTools other_tools;
  std::map<std::size_t, Residency> residency;  // by site, summed over ranks
  std::vector<OwnerShare> owners;              // of all ranks

  // Null unless the site's large blocks, as they were read, make up nearly all that it had `requested`.
  [[nodiscard]] std::optional<Bytes> resident_at(std::size_t site, Bytes requested) const;
};

// The sites that hold memory at their processes' peaks, with what each asked for. The most `resident` first.
// With a limit, the memory under Views is left out.
std::vector<Share> sites_at_peak(const Sites& sites, const std::vector<Bytes>& resident, std::size_t limit);

// What to ask a scheduler for on that node. Null if its peak is unknown.
std::optional<Bytes> recommended_for(const Job& job, const NodeOverview& node);

// Refers to all three.
PeakStory explain_peak(const Job& job, const Overview& overview, const Sites& sites);

}  // namespace memtrace::analysis
