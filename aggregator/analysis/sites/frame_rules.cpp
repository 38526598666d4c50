#include "aggregator/analysis/sites/frame_rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "runtime/layout/mpi_libraries.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/typed_lines.h"
#include "share/lib/text/user_error.h"

namespace memtrace::analysis {
namespace {

constexpr std::string_view kBuiltInRules =
#include "built_in_rules.inc"
    ;

constexpr std::string_view kBlanks = " \t";
// In the order of their enums.
constexpr std::array<std::string_view, 3> kSubjectWords{"function", "file", "module"};
constexpr std::array<std::string_view, 7> kActionWords{
    "skip", "user", "library", "interpreter", "receives-messages", "imports", "maps-for-caller"};

template <typename Enum>
std::optional<Enum> keyword(const auto& words, std::string_view word) {
  const auto found = std::ranges::find_if(words, [&](std::string_view known) {
    return std::ranges::equal(known, word, {}, {}, [](unsigned char c) { return std::tolower(c); });
  });
  return found == words.end() ? std::nullopt : std::optional(static_cast<Enum>(found - words.begin()));
}

// A blank belongs to the word if it is in quotes or brackets, or follows `operator`: C++ names have such.
std::size_t end_of_word(std::string_view text) {
  if (text.starts_with('"') || text.starts_with('\'')) {
    const std::size_t closing = text.find(text[0], 1);
    if (closing == std::string_view::npos) throw UserError("a quote is not closed", "close it");
    return closing + 1;
  }
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '(' || (c == '<' && text.find('>', at) != std::string_view::npos)) ++depth;
    if ((c == ')' || c == '>') && depth > 0) --depth;
    const bool is_operator = text.substr(0, at).ends_with("operator") &&
                             (text.substr(at).starts_with(" new") || text.substr(at).starts_with(" delete"));
    if (depth == 0 && kBlanks.find(c) != std::string_view::npos && !is_operator) return at;
  }
  return text.size();
}

std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, end_of_word(text));
  text = text::trimmed(text.substr(word.size()));
  return text::unquoted(word);
}

// Our functions have no parameters, and our paths neither begin with a dot nor end with a slash.
std::string as_frames_have_it(FrameRule::Subject subject, std::string_view name) {
  if (subject == FrameRule::Subject::function) name = without_parameters(name);
  if (subject != FrameRule::Subject::file) return std::string(name);
  while (name.starts_with("./") || name.starts_with("../")) name.remove_prefix(name.find('/') + 1);
  while (name.ends_with('/')) name.remove_suffix(1);
  return std::string(name);
}

FrameRule parse_rule(std::string_view line) {
  using Action = FrameRule::Action;
  const std::string_view first = take_word(line);
  const auto subject = keyword<FrameRule::Subject>(kSubjectWords, first);
  if (!subject) {
    throw UserError(fmt::format("'{}' is not function, file or module", text::printable(first, 100)),
                    "write a rule like `function my_alloc* skip`, in UTF-8, or begin the line with #");
  }
  const std::string_view pattern = take_word(line);
  const std::string_view third = take_word(line);
  if (pattern.empty() || third.empty())
    throw UserError("the rule lacks a name or an action", "write it like `function my_alloc* skip`");
  const auto action = keyword<Action>(kActionWords, third);
  if (!action) {
    throw UserError(fmt::format("'{}' is not skip, user or library", text::printable(third, 100)),
                    "give each name a line of its own, and put a name that has spaces in quotes");
  }
  const bool is_named = action == Action::library || action == Action::interpreter;
  const std::string_view component = is_named ? take_word(line) : "";
  if (is_named && component.empty())
    throw UserError("the library has no name", "write it like `module libhdf5* library hdf5`");
  if (!line.empty()) {
    throw UserError(fmt::format("'{}' follows the end of the rule", text::printable(line, 100)),
                    "remove it, or put # before it");
  }
  return {*subject, as_frames_have_it(*subject, pattern), *action, std::string(component)};
}

// From how its file's name begins.
FrameRule rule_for_mpi_module(std::string_view start) {
  const std::size_t suffix = start.find(".so");
  return {FrameRule::Subject::module,
          std::string(start.substr(0, suffix)) + (suffix == std::string_view::npos ? "*" : ""),
          FrameRule::Action::library, "mpi"};
}

}  // namespace

std::string_view without_parameters(std::string_view function) {
  const std::string_view call = function.substr(0, function.size() - (function.ends_with(") const") ? 6 : 0));
  if (!call.ends_with(')') || call.ends_with("operator()")) return function;
  int depth = 0;
  for (std::size_t at = call.size() - 1; at > 0; --at) {
    depth += call[at] == ')' ? 1 : call[at] == '(' ? -1 : 0;
    if (depth == 0) return call.substr(0, at);
  }
  return function;
}

std::vector<FrameRule> parse_frame_rules(std::string_view file, std::string_view text) {
  std::vector<FrameRule> rules;
  for (const text::TypedLine& line : text::typed_lines(text)) {
    try {
      rules.push_back(parse_rule(line.text));
    } catch (const UserError& error) {
      throw UserError(fmt::format("{}:{}: {}", text::printable(file), line.number, error.what()), error.remedy());
    }
  }
  return rules;
}

const std::vector<FrameRule>& built_in_rules() {
  static const std::vector<FrameRule> rules = [] {
    std::vector<FrameRule> all = parse_frame_rules("built_in.rules", kBuiltInRules);
    for (const layout::MpiLibrary& mpi : layout::kMpiLibraries) {
      for (const layout::Words& starts : {mpi.files, mpi.own_modules}) {
        for (const std::string_view start : starts) all.push_back(rule_for_mpi_module(start));
      }
    }
    return all;
  }();
  return rules;
}

}  // namespace memtrace::analysis
