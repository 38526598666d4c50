#include "agent/history/growth_sign.h"

namespace memtrace::agent {
namespace {

// All well below what a leak needs.
constexpr int kLeastHighs = 4;
constexpr double kLeastClimbS = 1;
constexpr Bytes kLeastSignOfRise = 128 << 10;

}  // namespace

bool GrowthSign::Climb::is_over(double age_s) const { return age_s - last_s > std::max(kLeastClimbS, age_s / 3); }

bool GrowthSign::Climb::is_notable() const {
  return highs >= kLeastHighs && last_s - first_s >= kLeastClimbS && high - first_high >= kLeastSignOfRise;
}

bool GrowthSign::Climb::goes_on(Bytes new_level, double age_s) {
  level = new_level;
  if (level <= high) return false;
  if (highs == 0 || is_over(age_s)) *this = {.level = level, .first_high = level, .first_s = age_s};
  high = level;
  last_s = age_s;
  ++highs;
  return is_notable();
}

Bytes GrowthSign::Climb::kept_rise(double age_s) const {
  const Bytes rise = high - first_high;
  return is_notable() && !is_over(age_s) && high - level < rise / 2 ? rise : 0;
}

void GrowthSign::look(const std::vector<Usage>& usage, double age_s) {
  stacks_.resize(usage.size());
  Bytes total = 0;
  bool grows = false;
  for (std::size_t row = 0; row < usage.size(); ++row) {
    const MemoryKind kind = usage[row].kind;
    if (counts_ != nullptr && !counts_(kind)) continue;
    const Bytes level = usage[row].live * (counts_objects(kind) ? kBytesPerObject : 1);
    total += level;
    grows |= stacks_[row].goes_on(level, age_s);
  }
  grows |= total_.goes_on(total, age_s);
  if (grows) grew_s_ = age_s;
}

}  // namespace memtrace::agent
