#include "aggregator/analysis/leaks/suppressions.h"

#include <fmt/core.h>
#include <fnmatch.h>
#include <strings.h>

#include <algorithm>

#include "share/lib/text/printable.h"
#include "share/lib/text/user_error.h"

namespace memtrace::analysis {
namespace {

// Only * is special inside, and ^ and $ at the ends.
std::string as_shell_pattern(std::string_view pattern) {
  std::string text = pattern.starts_with('^') ? "" : "*";
  if (pattern.starts_with('^')) pattern.remove_prefix(1);
  const bool anchored = pattern.ends_with('$');
  if (anchored) pattern.remove_suffix(1);
  for (const char c : pattern) text += c == '?' || c == '[' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return anchored ? text : text + "*";
}

std::string_view without_comment(std::string_view line) {
  return line.starts_with('#') ? "" : text::trimmed(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
}

}  // namespace

void Suppressions::add_file(std::string_view name, std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  for (int number = 1; !text.empty(); ++number) {
    const std::size_t end = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = without_comment(text::trimmed(text.substr(0, end)));
    text.remove_prefix(std::min(text.size(), end + (text.substr(end).starts_with("\r\n") ? 2 : 1)));
    if (line.empty()) continue;
    const std::size_t colon = line.find(':');
    const std::string type(text::trimmed(line.substr(0, colon)));
    if (colon == std::string_view::npos || strcasecmp(type.c_str(), "leak") != 0 ||
        text::trimmed(line.substr(colon + 1)).empty()) {
      throw UserError(
          fmt::format("{}:{}: '{}' is not a suppression", text::printable(name), number, text::printable(line, 200)),
          "write each as leak:PATTERN, in UTF-8, or begin the line with #");
    }
    patterns_.push_back(as_shell_pattern(text::trimmed(line.substr(colon + 1))));
  }
}

bool Suppressions::cover(const std::vector<NamedFrame>& frames) const {
  const auto is_found_in = [this](std::string_view view) {
    const std::string text(view);
    return !text.empty() && std::ranges::any_of(patterns_, [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
    });
  };
  return std::ranges::any_of(frames, [&](const NamedFrame& frame) {
    // LeakSanitizer's C++ names have their parameters, and ours do not.
    return is_found_in(frame.function) || is_found_in(std::string(frame.function) + "(") || is_found_in(frame.file) ||
           is_found_in(frame.module_path) || is_found_in(frame.module());
  });
}

}  // namespace memtrace::analysis
