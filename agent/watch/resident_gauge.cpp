#include "agent/watch/resident_gauge.h"

#include <algorithm>
#include <utility>

namespace memtrace::agent {
namespace {

// So much of the files that were read since code was last told from data passes for code, and so much before that.
constexpr std::int64_t kUnsortedFiles = 1 << 20;
constexpr std::int64_t kFirstUnsortedFiles = 8 << 20;
constexpr std::int64_t kMostMoreOwn = 4 << 20;

}  // namespace

bool ResidentGauge::wants_data_bound(const proc::MemoryStatus& status) const {
  return status.files - files_at_bound_ > (code_pss_ ? kUnsortedFiles : kFirstUnsortedFiles);
}

// A share rises when another process unmaps the same pages, as at the end of every job. It counts only as far as this
// process has mapped more, or the last rank to end would have a higher peak than the others.
void ResidentGauge::take_shares(const proc::MemoryStatus& status, const proc::PageTotals& pages) {
  // Before Linux 5.3 the kernel does not split PSS.
  const std::int64_t shared = std::max<std::int64_t>(0, pages.pss - pages.anonymous);
  const double part_of_segments = static_cast<double>(status.segments) /
                                  static_cast<double>(std::max<std::int64_t>(1, status.segments + status.files));
  segment_pss_ = pages.segment_pss.value_or(static_cast<std::int64_t>(static_cast<double>(shared) * part_of_segments));
  file_pss_ = pages.file_pss.value_or(std::max<std::int64_t>(0, shared - segment_pss_));

  const std::int64_t least_code = file_pss_ - std::exchange(most_data_, std::nullopt).value_or(file_pss_);
  if (least_code > code_pss_.value_or(kFirstUnsortedFiles)) code_pss_ = least_code;
  const std::int64_t known = code_pss_.value_or(0);
  std::int64_t code = std::clamp(file_pss_ - data_pss_, std::min(known, file_pss_),
                                 known + (code_pss_ ? kUnsortedFiles : kFirstUnsortedFiles));
  const std::int64_t shared_rss = pages.rss - pages.anonymous;
  std::int64_t most = counted_ + std::max<std::int64_t>(0, shared_rss - std::exchange(shared_rss_, shared_rss));
  if (pages.droppable_pss) {
    data_pss_ = *pages.droppable_pss;
    code_pss_ = file_pss_ - data_pss_;
    most += std::max<std::int64_t>(0, std::min(*code_pss_ - code, unsorted_rss_));
    code = *code_pss_;
    unsorted_rss_ = 0;
    files_at_bound_ = status.files;
  } else {
    unsorted_rss_ += most - counted_;
  }
  counted_ = std::exchange(may_inherit_, false) ? code + segment_pss_ : std::min(code + segment_pss_, most);
  inherited_ = code + segment_pss_ - counted_;
}

ResidentGauge::Reading ResidentGauge::take(const proc::MemoryStatus& status,
                                           const std::optional<proc::PageTotals>& pages, Own own) {
  if (!pss_less_anonymous_) pss_less_anonymous_ = forked_ ? -status.anonymous : 0;
  const auto unshared = [this] { return *pss_less_anonymous_ - file_pss_ - segment_pss_; };
  const std::int64_t unshared_before = unshared();
  if (pages) {
    // Both figures come from the one walk: memory freed since `status` was read would otherwise pass for shared.
    // An old kernel's `status` gives all of RSS as anonymous.
    pss_less_anonymous_ = pages->pss - (status.anonymous == status.rss ? pages->rss : pages->anonymous);
    take_shares(status, *pages);
  }
  const std::int64_t pss = std::clamp<std::int64_t>(status.anonymous + *pss_less_anonymous_, 0, status.rss);
  const std::int64_t counted = std::clamp<std::int64_t>(status.anonymous + unshared() + counted_, 0, status.rss);

  // PSS has a file's pages as of its last true reading.
  own.anonymous = std::min({own.anonymous, status.anonymous, counted});
  own.file = std::min(pages ? own.file : own_.file, counted - own.anonymous);
  if (const auto found = std::exchange(found_own_, std::nullopt))
    more_own_ = std::clamp<std::int64_t>(*found - own.anonymous - own.file, 0, kMostMoreOwn);
  const std::int64_t besides = status.page_tables - own.file - std::min(more_own_, counted - own.anonymous - own.file);

  Reading reading{pss, status.rss, pss, own, counted - own.anonymous + besides,
                  0,   0,          0,   0,   unshared() - unshared_before};
  reading.highest_need = reading.need;
  reading.shared = std::clamp<std::int64_t>(counted_ - own.file, 0, reading.need);
  reading.segments = std::clamp<std::int64_t>(segment_pss_ - own.file, 0, reading.shared);
  reading.shared_anonymous = status.anonymous == status.rss ? 0 : std::max<std::int64_t>(0, -unshared());
  if (status.high_water > high_water_) {
    high_water_ = status.high_water;
    // Shared pages may have come or gone around the spike, so the larger share of the two readings is taken off.
    reading.highest_rss = std::max(status.rss, high_water_);
    reading.highest_pss = std::max(pss, high_water_ - std::max(status.rss - pss, rss_less_pss_.value_or(0)));
    reading.highest_need = std::max(reading.need, high_water_ - std::max(status.rss - counted, rss_less_need_) -
                                                      std::max(own.anonymous, own_.anonymous) + besides);
  }
  own_ = own;
  rss_less_pss_ = status.rss - pss;
  rss_less_need_ = status.rss - counted;
  return reading;
}

}  // namespace memtrace::agent
