// Says in a line why growth is believed.
#include <fmt/core.h>

#include "launcher/views/views.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

std::string basis_phrase(const analysis::Grounds& grounds) {
  using analysis::Basis;
  const std::string since = text::format_time(std::max(grounds.since_s, 0.0));
  switch (grounds.basis) {
    case Basis::ages:
      return fmt::format("blocks from every period since {} stay{}", since,
                         grounds.lifetime_s > 0
                             ? ", while its others live under " + text::format_time(grounds.lifetime_s)
                         : grounds.frees_others ? ", while its others are freed"
                                                : "");
    case Basis::bursts:
      return fmt::format("it has risen in {} steps since {}", grounds.steps, since);
    case Basis::doubling:
      return fmt::format("it has grown by a factor again and again since {}, as a vector does", since);
    case Basis::under_noise:
      return fmt::format("its troughs have climbed in a straight line since {}", since);
    case Basis::spread:
      return fmt::format("it is the largest of several lines whose sum has risen steadily since {}", since);
    case Basis::last_rise:
      return fmt::format("the rank rose towards its limit after {}", since);
    default:
      return fmt::format("it has risen steadily since {}", since);
  }
}

}  // namespace

std::string evidence_phrase(const analysis::Grounds& grounds) {
  std::string phrase = basis_phrase(grounds);
  if (grounds.released_s != 0) phrase += ", until it was freed at " + text::format_time(grounds.released_s);
  if (grounds.controls > 0)
    phrase += fmt::format("; on {} the same line holds far less", text::counted(grounds.controls, "other rank"));
  return phrase;
}

}  // namespace memtrace::cli
