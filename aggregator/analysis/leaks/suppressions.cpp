#include "aggregator/analysis/leaks/suppressions.h"

#include <fmt/core.h>
#include <fnmatch.h>
#include <strings.h>

#include <algorithm>

#include "aggregator/analysis/sites/frame_rules.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/typed_lines.h"
#include "share/lib/text/units.h"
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

// Takes `:12` off the end, or `:12:5` as compilers print it.
std::optional<std::int64_t> take_line(std::string_view& pattern) {
  std::optional<std::int64_t> line;
  std::string_view rest = pattern.substr(0, pattern.size() - (pattern.ends_with('$') ? 1 : 0));
  for (std::size_t colon = 0; (colon = rest.rfind(':')) != std::string_view::npos && colon > 0;) {
    const auto number = text::to_integer(text::trimmed(rest.substr(colon + 1)));
    if (!number) break;
    line = number;
    pattern = rest = text::trimmed(rest.substr(0, colon));
  }
  return line;
}

}  // namespace

void Suppressions::add_file(std::string_view name, std::string_view text) {
  for (const auto& [number, line] : text::typed_lines(text)) {
    const std::size_t colon = line.find(':');
    const std::string type(text::trimmed(line.substr(0, colon)));
    std::string_view pattern =
        colon == std::string_view::npos ? "" : text::unquoted(text::trimmed(line.substr(colon + 1)));
    const std::string place = fmt::format("{}:{}", text::printable(name), number);
    if (strcasecmp(type.c_str(), "leak") != 0 || pattern.empty()) {
      throw UserError(fmt::format("{}: '{}' is not a suppression", place, text::printable(line, 200)),
                      "write each as leak:PATTERN, in UTF-8, or begin the line with #");
    }
    const auto source_line = take_line(pattern);
    pattern = pattern.substr(0, without_parameters(pattern).size() + 1);  // up to its bracket
    if (pattern.starts_with("./")) pattern.remove_prefix(2);
    // With a line, it names a whole file: late.c is not template.c.
    const std::string whole =
        fmt::format("{}{}$", pattern.starts_with('^') || pattern.starts_with('/') ? "" : "/", pattern);
    entries_.push_back({as_shell_pattern(source_line ? whole : pattern), source_line,
                        fmt::format("{}: {}", place, text::printable(line, 200))});
  }
}

bool Suppressions::Entry::fits(const NamedFrame& frame) const {
  const auto is_found_in = [this](std::string_view text) {
    return !text.empty() && fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0;
  };
  if (line) return frame.line == line && (is_found_in(frame.file) || is_found_in("/" + std::string(frame.file)));
  // LeakSanitizer's C++ names have their parameters, and ours do not.
  return is_found_in(frame.label()) || is_found_in(std::string(frame.function) + "(") || is_found_in(frame.file) ||
         is_found_in(frame.module_path) || is_found_in(frame.module());
}

bool Suppressions::cover(const std::vector<NamedFrame>& frames) const {
  return std::ranges::any_of(entries_, [&](const Entry& entry) {
    return std::ranges::any_of(frames, [&](const NamedFrame& frame) { return entry.fits(frame); });
  });
}

std::vector<std::string> Suppressions::unmatched_in(const Job& job) const {
  std::vector<std::string> unmatched;
  const std::vector<NamedFrame> frames = empty() ? std::vector<NamedFrame>() : name_all_locations(job);
  for (const Entry& entry : entries_) {
    if (std::ranges::none_of(frames, [&](const NamedFrame& frame) { return entry.fits(frame); }))
      unmatched.push_back(entry.as_typed);
  }
  return unmatched;
}

}  // namespace memtrace::analysis
