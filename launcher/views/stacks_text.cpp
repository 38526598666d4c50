#include <fmt/core.h>

#include "launcher/views/phrases.h"
#include "launcher/views/views.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {

std::string stacks_text(const std::vector<analysis::ThreadGroup>& groups, bool all) {
  constexpr std::size_t kInner = 4;
  constexpr std::size_t kOuter = 16;
  std::string text;
  for (const analysis::ThreadGroup& group : groups) {
    const std::string threads =
        group.is_main ? "main thread" : text::counted(static_cast<std::int64_t>(group.threads), "other thread");
    const bool is_odd = &group == groups.data() && groups.size() > 1 && groups[1].is_main &&
                        groups[1].ranks.size() > group.ranks.size();
    std::string ranks = text::ranks_phrase(group.ranks);
    ranks[0] = 'R';
    text += fmt::format("{}{}, {}{}\n", text.empty() ? "" : "\n", ranks, threads, is_odd ? " (unlike the rest)" : "");
    TextTable table("ll");
    for (std::size_t index = 0; index < group.frames.size(); ++index) {
      const bool is_shown = all || index < kInner || (index >= group.site && index < group.site + kOuter);
      if (is_shown) table.add({function_phrase(group.frames[index]), place_phrase(group.frames[index])});
      if (!is_shown && (index == kInner || index == group.site + kOuter)) table.add({"..."});
    }
    text += table.render(2);
  }
  return text;
}

}  // namespace memtrace::cli
