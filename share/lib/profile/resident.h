// The resident memory of one or more processes at one reading, in bytes.
#pragma once

#include <algorithm>
#include <cstdint>

namespace memtrace {

struct Resident {
  std::int64_t pss = 0;  // what the job needs: see ResidentGauge
  std::int64_t own = 0;  // what memtrace's runtime holds beside that
  std::int64_t rss = 0;
  std::int64_t spike = 0;  // how much more was held at some moment since the reading before

  // Files and shared memory, which other ranks may map too.
  std::int64_t shared_pss = 0;  // part of `pss`, as of `pss_read_s`
  std::int64_t shared_rss = 0;  // of the process that has most
  double pss_read_s = 0;
  std::int64_t segment_pss = 0;  // part of `shared_pss`
  std::int64_t segment_rss = 0;  // of the process that has most
  std::int64_t file_rss = 0;

  // These two are parts of `pss`.
  std::int64_t page_tables = 0;
  std::int64_t files_in_ram = 0;

  // For the pages that forks share: see CopyGauge.
  std::int64_t shared_anonymous = 0;
  std::int64_t faulted = 0;     // since PSS was read, without adding to RSS
  std::int64_t unforeseen = 0;  // if it was read now

  void add(const Resident& other) {
    pss += other.pss;
    own += other.own;
    rss += other.rss;
    spike = std::max(spike, other.spike);  // spikes need not have coincided
    shared_pss += other.shared_pss;
    shared_rss = std::max(shared_rss, other.shared_rss);
    segment_pss += other.segment_pss;
    segment_rss = std::max(segment_rss, other.segment_rss);
    file_rss += other.file_rss;
    page_tables += other.page_tables;
    shared_anonymous += other.shared_anonymous;
    faulted += other.faulted;
    unforeseen += other.unforeseen;
  }
};

}  // namespace memtrace
