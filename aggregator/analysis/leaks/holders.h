// Says of each leak whether its blocks are lost or held, and by what, from the scans of its ranks.
#pragma once

#include "aggregator/analysis/sites/sites.h"

namespace memtrace::analysis {

struct Leak;

struct Holder {
  HolderLink link;
  std::optional<Site> made_at{};  // of a block that was recorded; it has no figures
  std::string type{};             // of a block: its class, or the standard container that allocated it
};

struct Holders {
  enum class State : std::uint8_t { unknown, lost, held, mixed };
  static constexpr std::array kStateNames{"", "lost", "held", "mixed"};

  State state = State::unknown;
  // Of the bytes that the scans found.
  double lost = 0;
  double held = 0;
  double by_chain = 0;
  std::vector<Holder> chain;  // from the block out to its root; empty if few are held

  std::vector<int> ranks;  // that were scanned. If there are none, the rest says nothing
  bool has_blocks = false;
  Moment time_s{};  // of the latest scan that counts
  bool at_end = false;
  Duration pause_s{};  // the longest of any scan
  std::string problem;

  [[nodiscard]] const char* state_name() const { return kStateNames[static_cast<std::size_t>(state)]; }
};

// A process stands still for a scan, which must not look like the end of its growth.
std::vector<Pause> without_scans(std::vector<Pause> spans, const std::vector<Scan>& scans);

// When it began to wait for a scan in `exit`, and so had done its work. Infinite if it never did.
double exit_scan_s(const Rank& rank, const Process& process);

// Whether a scan could say anything of it.
bool can_have_holders(const Leak& leak, const Sites& sites);

Holders find_holders(const Job& job, const Sites& sites, const Leak& leak);

}  // namespace memtrace::analysis
