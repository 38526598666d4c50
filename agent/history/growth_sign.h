// Whether a process grows, and so is worth a scan or its own place in the stream. It errs towards yes: the verdict is
// the analysis's.
#pragma once

#include "share/lib/profile/facts.h"

namespace memtrace::agent {

class GrowthSign {
 public:
  // A run of new highs.
  struct Climb {
    Bytes level = 0;
    Bytes high = 0;
    Bytes first_high = 0;
    double first_s = 0;
    double last_s = 0;
    int highs = 0;

    bool goes_on(Bytes new_level, double age_s);
    // 0 if the run is over, or much of it has been given back.
    [[nodiscard]] Bytes kept_rise(double age_s) const;

   private:
    [[nodiscard]] bool is_over(double age_s) const;
    [[nodiscard]] bool is_notable() const;
  };

  // Without `counts`, every kind of memory does.
  explicit GrowthSign(bool (*counts)(MemoryKind) = nullptr) : counts_(counts) {}

  void look(const std::vector<Usage>& usage, double age_s);

  // Whether some stack, or the sum of all, had been rising for a while and rose again after that age.
  [[nodiscard]] bool has_grown_since(double age_s) const { return grew_s_ > age_s; }

  [[nodiscard]] const std::vector<Climb>& stacks() const { return stacks_; }
  [[nodiscard]] const Climb& total() const { return total_; }

 private:
  bool (*counts_)(MemoryKind);
  std::vector<Climb> stacks_;
  Climb total_;
  double grew_s_ = 0;
};

}  // namespace memtrace::agent
