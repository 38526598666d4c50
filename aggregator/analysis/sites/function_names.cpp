#include "aggregator/analysis/sites/function_names.h"

#include <array>

namespace memtrace::analysis {
namespace {

// Of the sign that follows `operator` at that place, if it has angle brackets.
std::size_t operator_length(std::string_view name, std::size_t at) {
  if (!name.substr(0, at).ends_with("operator")) return 0;
  for (const std::string_view sign : std::array{"<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "<", ">"}) {
    if (name.substr(at).starts_with(sign)) return sign.size();
  }
  return 0;
}

// Each list of arguments that lies inside `kept` others becomes `stand_in`.
std::string with_arguments_to_depth(std::string_view name, int kept, std::string_view stand_in) {
  std::string result;
  int depth = 0;
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (const std::size_t length = operator_length(name, at); length > 0) {
      if (depth <= kept) result += name.substr(at, length);
      at += length - 1;
      continue;
    }
    if (name[at] == '<' && depth++ == kept) result += stand_in;
    if (depth <= kept) result += name[at];
    if (name[at] == '>' && depth > 0) --depth;
  }
  return result;
}

}  // namespace

std::string without_template_arguments(std::string_view name) {
  if (name.find('<') == std::string_view::npos) return std::string(name);
  std::string plain = with_arguments_to_depth(name, 0, "");
  if (plain.ends_with(' ')) plain.pop_back();  // of `operator<< <int>`
  return plain;
}

std::string shortened(std::string_view name, std::size_t limit) {
  std::string text(name);
  if (name.find(".<") != std::string_view::npos) return text;  // Python's `f.<locals>.g`
  for (int kept = 2; kept >= 0 && text.size() > limit; --kept) text = with_arguments_to_depth(name, kept, "<...>");
  if (text.size() <= limit) return text;
  text = without_template_arguments(name);
  constexpr std::string_view kCut = "...";
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t at = 1; at < text.size() && text.size() - start + (start > 0 ? kCut.size() : 0) > limit; ++at) {
    depth += text[at] == '(' ? 1 : text[at] == ')' ? -1 : 0;
    const std::string_view rest = std::string_view(text).substr(at);
    if (rest.starts_with("::{lambda")) break;  // it is known by the function around it
    if (depth <= 0 && rest.starts_with("::")) start = at;
  }
  return start == 0 ? text : std::string(kCut) + text.substr(start);
}

}  // namespace memtrace::analysis
