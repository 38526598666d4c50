#include "launcher/commands/suggest.h"

#include <algorithm>

namespace memtrace::cli {
namespace {

// Letters added, dropped, changed, or swapped with their neighbour.
std::size_t slips_between(std::string_view a, std::string_view b) {
  std::vector slips(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      std::size_t& least = slips[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      least =
          std::min({slips[i - 1][j] + 1, slips[i][j - 1] + 1, slips[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        least = std::min(least, slips[i - 2][j - 2] + 1);
    }
  }
  return slips[a.size()][b.size()];
}

// Without its dashes, in lower case.
std::string letters_of(std::string_view word) {
  constexpr std::size_t kLongest = 64;
  std::string letters(word.substr(std::min(word.find_first_not_of('-'), word.size()), kLongest));
  for (char& letter : letters) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return letters;
}

}  // namespace

std::optional<std::string> nearest_word(std::string_view typed, const std::vector<std::string>& known) {
  const std::string given = letters_of(typed);
  std::optional<std::string> nearest;
  std::size_t too_many = given.size() < 3 ? 1 : given.size() < 6 ? 2 : 3;
  for (const std::string& word : known) {
    const std::string letters = letters_of(word);
    const bool is_cut_short = given.size() >= 3 && letters != given && letters.starts_with(given);
    const std::size_t slips = is_cut_short ? 1 : slips_between(given, letters);
    if (slips >= too_many) continue;
    too_many = slips;
    nearest = word;
  }
  return nearest;
}

}  // namespace memtrace::cli
