#include <fmt/core.h>

#include <cmath>

#include "launcher/views/phrases.h"
#include "launcher/views/views.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {

std::string prediction_text(const analysis::Prediction& prediction, const analysis::PredictionRequest& request,
                            const std::vector<FileGap>& gaps) {
  constexpr std::size_t kTerms = 6;
  const auto setting = [&](double value) {
    return fmt::format("{}={:.12g}", text::printable(request.parameter), value);
  };
  std::string text =
      fmt::format("At {}, a node with {} needs about {} ({} to {}).\n", setting(prediction.at.size),
                  text::counted(std::llround(prediction.ranks_on_node), "rank"), text::format_size(prediction.peak),
                  text::format_size(prediction.low), text::format_size(prediction.high));
  const std::string limit = text::format_size(prediction.limit);
  if (const auto& fits = prediction.largest_that_fits; fits && fits->size > 0) {
    text += fmt::format("  The largest that fits {} is about {} ({:.12g} {}).\n", limit, setting(fits->size), fits->low,
                        fits->high ? fmt::format("to {:.12g}", *fits->high) : "or more");
  } else if (fits && !prediction.trends) {
    text += fmt::format("  No size fits {}.\n", limit);
  } else if (prediction.is_withheld && !prediction.trends) {
    text += fmt::format("  The largest that fits {} is too far beyond these runs to tell. Add larger ones.\n", limit);
  } else if (prediction.limit > 0 && !prediction.trends) {
    text += fmt::format("  As it does not grow, any size fits {}.\n", limit);
  }
  if (const auto& odd = prediction.left_out) {
    text +=
        fmt::format("  {} is left out: at {} it took {}, where the other runs give {}.\n", text::printable(odd->file),
                    setting(odd->size), text::format_size(odd->peak), text::format_size(odd->expected));
  }

  if (!gaps.empty())
    text += "  Incomplete: a gap could hide a site that grows faster, so this may be too low.\n" + gap_lines(gaps);

  TextTable table("rlll");
  for (const analysis::Term& term : prediction.terms) {
    if (table.rows() == kTerms || term.bytes < prediction.peak / 1000) break;
    const std::string place =
        term.site && term.site->line > 0
            ? fmt::format("{}:{}", text::printable(analysis::file_name(term.site->file), 60), term.site->line)
            : "";
    table.add({text::format_size(term.bytes), term.model,
               term.site ? name_phrase(term.site->function) : "(code, stacks and the rest)", place});
  }
  return text + "\nWhat it is made of at that size\n" + table.render(2) +
         (prediction.trends ? trends_text(*prediction.trends, prediction.at.ranks, request.lists_all) : "");
}

}  // namespace memtrace::cli
