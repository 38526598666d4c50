#include "agent/rank/growth_sign.h"

#include "share/lib/profile/scanned_kinds.h"

namespace memtrace::agent {
namespace {

// All well below what a leak needs.
constexpr int kLeastHighs = 4;
constexpr double kLeastClimbS = 1;
constexpr Bytes kLeastRise = 128 << 10;

}  // namespace

bool GrowthSign::Climb::goes_on(Bytes level, double age_s) {
  if (level <= high) return false;
  if (highs == 0 || age_s - last_s > std::max(kLeastClimbS, age_s / 3)) *this = {.first_high = level, .first_s = age_s};
  high = level;
  last_s = age_s;
  return ++highs >= kLeastHighs && age_s - first_s >= kLeastClimbS && high - first_high >= kLeastRise;
}

void GrowthSign::look(const std::vector<Usage>& usage, double age_s) {
  stacks_.resize(usage.size());
  Bytes total = 0;
  bool grows = false;
  for (std::size_t row = 0; row < usage.size(); ++row) {
    if (!is_scanned(usage[row].kind)) continue;
    total += usage[row].live;
    grows |= stacks_[row].goes_on(usage[row].live, age_s);
  }
  grows |= total_.goes_on(total, age_s);
  if (grows) grew_s_ = age_s;
}

}  // namespace memtrace::agent
