// How much of what was asked for took memory, and who else took it.
#pragma once

#include "aggregator/analysis/sites/owners.h"

namespace memtrace::analysis {

// Of the bytes that a stack `held` at some moment. Blocks that were never looked up are taken to be touched.
Bytes resident_of(const Process& process, const Usage& usage, Bytes held);
// The same at the peak for each site, by its id, summed over all processes. What is not the host's counts as it was
// asked for.
std::vector<Bytes> resident_at_peak(const Job& job, const Sites& sites);

// Adds what each site of the host had resident at the process's peak, but for those that lie inside another.
void add_resident_at_peak(const Process& process, const Sites& sites, std::map<std::size_t, Bytes>& bytes);

struct OwnerShare {
  NamedOwner owner;
  Bytes bytes = 0;
  std::vector<int> ranks{};
};
// At each of these ranks' own peaks, summed. The largest first.
std::vector<OwnerShare> owners_at_peak(const Job& job, const std::vector<int>& ranks, const Sites& sites);

}  // namespace memtrace::analysis
