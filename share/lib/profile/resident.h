// The resident memory of one or more processes at one reading, in bytes.
#pragma once

#include <algorithm>
#include <cstdint>

namespace memtrace {

struct Resident {
  std::int64_t pss = 0;  // the job's
  std::int64_t own = 0;  // what memtrace's runtime holds beside that
  std::int64_t rss = 0;
  std::int64_t spike = 0;  // how much more was held at some moment since the reading before

  // Files and shared memory, which other ranks may map too.
  std::int64_t shared_pss = 0;  // part of `pss`, as of `pss_read_s`
  std::int64_t shared_rss = 0;  // of the process that has most
  double pss_read_s = 0;

  void add(const Resident& other) {
    pss += other.pss;
    own += other.own;
    rss += other.rss;
    spike = std::max(spike, other.spike);  // spikes need not have coincided
    shared_pss += other.shared_pss;
    shared_rss = std::max(shared_rss, other.shared_rss);
  }
};

}  // namespace memtrace
