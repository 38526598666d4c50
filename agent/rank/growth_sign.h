// Whether a process grows, and so is worth the pause of a scan. It errs towards yes: the verdict is the analysis's.
#pragma once

#include "share/lib/profile/facts.h"

namespace memtrace::agent {

class GrowthSign {
 public:
  void look(const std::vector<Usage>& usage, double age_s);

  // Whether some stack, or the sum of all, had been rising for a while and rose again after that age.
  [[nodiscard]] bool has_grown_since(double age_s) const { return grew_s_ > age_s; }

 private:
  // A run of new highs.
  struct Climb {
    Bytes high = 0;
    Bytes first_high = 0;
    double first_s = 0;
    double last_s = 0;
    int highs = 0;

    bool goes_on(Bytes level, double age_s);
  };

  std::vector<Climb> stacks_;
  Climb total_;
  double grew_s_ = 0;
};

}  // namespace memtrace::agent
