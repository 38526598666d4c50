// Follows what one process needs, which is too costly to read often, from the cheap figures in between.
// Anonymous memory gained or lost since the last true reading is taken to be private.
#pragma once

#include "share/lib/proc/proc.h"

namespace memtrace::agent {

class ResidentGauge {
 public:
  // A forked process starts out sharing all of its pages, and its parent's last reading has counted them.
  explicit ResidentGauge(bool forked = false, std::int64_t earlier_high_water = 0)
      : forked_(forked), high_water_(earlier_high_water) {}

  // What memtrace's runtime holds in the process.
  struct Own {
    std::int64_t anonymous;
    std::int64_t file;
  };

  struct Reading {
    std::int64_t pss;
    // Since the reading before, as the kernel's high-water mark shows them.
    std::int64_t highest_rss;
    std::int64_t highest_pss;
    Own own;  // how much of `pss` is memtrace's
    // Its PSS and page tables, without that, data files, and the shares that other processes have left to it.
    std::int64_t need;
    std::int64_t highest_need;

    std::int64_t shared;            // the part of `need` that is in code and segments
    std::int64_t segments;          // and the part of that in segments
    std::int64_t shared_anonymous;  // how far its anonymous RSS is above its share of that
    std::int64_t unforeseen;        // how far its share had risen unseen, if this was a true reading
  };
  Reading take(const proc::MemoryStatus& status, const std::optional<proc::PageTotals>& pages, Own own = {});

  // A process of the same rank has ended, so this one's shares may rightly rise.
  void let_inherit() { may_inherit_ = true; }
  // What its share of code and segments has risen by as others left, at the last true reading.
  [[nodiscard]] std::int64_t inherited() const { return inherited_; }
  // A reading of its owners has found so much to be memtrace's.
  void correct_own(std::int64_t found) { found_own_ = found; }

  // A process maps only so much of data files, so the rest of the files at its next true reading are code.
  [[nodiscard]] bool wants_data_bound(const proc::MemoryStatus& status) const;
  void bound_data(const proc::MemoryStatus& status, std::int64_t mapped) {
    most_data_ = mapped;
    files_at_bound_ = status.files;
  }

 private:
  void take_shares(const proc::MemoryStatus& status, const proc::PageTotals& pages);

  bool forked_;
  bool may_inherit_ = true;
  std::int64_t high_water_;
  Own own_{};
  std::optional<std::int64_t> found_own_;
  std::int64_t more_own_ = 0;  // than the runtime says
  std::optional<std::int64_t> pss_less_anonymous_;
  std::optional<std::int64_t> rss_less_pss_;
  std::int64_t rss_less_need_ = 0;

  // As of the last true reading.
  std::int64_t file_pss_ = 0;
  std::int64_t segment_pss_ = 0;
  std::int64_t shared_rss_ = 0;
  std::int64_t counted_ = 0;  // of the first two
  std::int64_t inherited_ = 0;
  // As of the last that told code from data.
  std::optional<std::int64_t> code_pss_;
  std::int64_t data_pss_ = 0;
  std::int64_t unsorted_rss_ = 0;  // mapped since
  std::optional<std::int64_t> most_data_;
  std::int64_t files_at_bound_ = 0;
};

}  // namespace memtrace::agent
