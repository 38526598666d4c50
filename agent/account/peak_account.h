// The account of a rank at its peak. Owners are read seldom, so the nearest reading is carried to the peak by what the
// ledgers have recorded since, and by how each owner was moving.
#pragma once

#include <functional>

#include "agent/account/owner_history.h"
#include "agent/history/rank_record.h"

namespace memtrace::agent {

struct RankReading {
  struct OfProcess {
    Account account;
    std::vector<Bytes> live;  // of each row of its usage
  };
  double time_s = 0;
  std::map<ProcessId, OfProcess> processes;
  Bytes swap = 0;
  Bytes huge_pages = 0;
  Bytes huge_pool = 0;  // those of them that are explicit
};

// What is known of a rank between two readings of its owners.
struct RankNow {
  std::vector<ProcessId> processes;
  Bytes page_tables = 0;
  Account files_in_ram;
  Bytes code = 0;
};

// Keeps, for each of a process's largest stacks, the reading at which most was resident.
void keep_residency(std::vector<Residency>& rows, const Residency& read);

class PeakAccount {
 public:
  explicit PeakAccount(RankRecord& record);

  // `whole` is what the rank needed then.
  void take_reading(RankReading reading, Bytes whole, const RankNow& now);
  // After the rank's peak has risen. `now` is called only if it has risen far enough to matter.
  void follow_peak(const std::function<RankNow()>& now);

 private:
  using Accounts = std::map<ProcessId, Account>;

  [[nodiscard]] Accounts carry(Bytes wanted, const RankNow& now) const;
  void settle(const RankNow& now);
  void publish();

  RankRecord& record_;
  OwnerHistory history_;
  RankReading latest_;
  Accounts earlier_;  // at the reading before
  Bytes whole_ = 0;   // at the latest
  // Explicit huge pages are no part of the peak, so they may come at any other time.
  Bytes most_huge_pool_ = 0;

  std::vector<std::pair<OwnerKey, Held>> owners_;  // the largest first
  Breakdown parts_;
  Bytes Breakdown::*largest_part_ = &Breakdown::unknown;
  Bytes settled_at_ = 0;  // the peak that they were worked out for
};

}  // namespace memtrace::agent
