// When each region was open, from its counts and its latest times at each reading. So the program keeps no log.
// A band is exact for a call that had a reading to itself. When there are too many, a region's closest ones are joined.
#pragma once

#include <span>

#include "share/lib/profile/region_tables.h"

namespace memtrace::agent {

class RegionBands {
 public:
  struct Calls {
    std::int64_t count = 0;
    bool is_open = false;
    double first_s = 0;
    double began_s = 0;  // these two are of the latest
    double ended_s = 0;
  };

  // A region keeps its index. Each has at least one band, even beyond `most`.
  void follow(std::span<const Calls> regions, double now_s, std::size_t most, std::vector<RegionBand>& bands);

 private:
  struct Seen {
    Calls calls;
    std::optional<std::size_t> band;  // its latest
  };

  void add(RegionBand band, std::vector<RegionBand>& bands);

  std::vector<Seen> seen_;
  double read_s_ = 0;
  double least_gap_s_ = 0;  // between a region's bands
};

}  // namespace memtrace::agent
