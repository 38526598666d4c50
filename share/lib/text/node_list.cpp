#include "share/lib/text/node_list.h"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <set>

#include "share/lib/text/printable.h"
#include "share/lib/text/units.h"
#include "share/lib/text/user_error.h"

namespace memtrace::text {
namespace {

constexpr std::size_t kMaxNodes = 100'000;
constexpr std::size_t kLongestName = 255;

bool is_name(std::string_view name) {
  // A name goes on ssh's command line, where a leading dash would be an option.
  return !name.empty() && name.size() <= kLongestName && name.front() != '-' &&
         std::ranges::all_of(name, [](unsigned char c) {
           return std::isalnum(c) != 0 || c == '-' || c == '.' || c == '_' || c == ':';
         });
}

// Expands the first brackets in `rest`, and then those after them. Returns what is wrong, or null.
const char* expand(const std::string& start, std::string_view rest, std::vector<std::string>& names) {
  constexpr const char* kBadName = "a name is too long, begins with a dash, or has a character that no host name has";
  if (names.size() >= kMaxNodes) return "it is too long";
  if (start.size() > kLongestName) return kBadName;
  const std::size_t open = rest.find('[');
  if (open == std::string_view::npos)
    return is_name(names.emplace_back(start + std::string(rest))) ? nullptr : kBadName;
  const std::size_t close = rest.find(']', open);
  if (close == std::string_view::npos) return "a bracket is not closed";
  if (close == open + 1) return "its brackets are empty";
  for (std::string_view spans = rest.substr(open + 1, close - open - 1); !spans.empty();) {
    const std::string_view span = spans.substr(0, spans.find(','));
    spans.remove_prefix(std::min(spans.size(), span.size() + 1));
    const std::size_t dash = span.find('-');
    const std::string_view digits = trimmed(span.substr(0, dash));
    const auto first = to_integer(digits);
    const auto last = dash == std::string_view::npos ? first : to_integer(span.substr(dash + 1));
    if (!first || !last || *last > 1'000'000'000) return "brackets may hold only numbers and ranges";
    if (*first > *last) return "a range runs backwards";
    for (std::int64_t number = *first; number <= *last; ++number) {
      const std::string name = fmt::format("{}{}{:0{}}", start, rest.substr(0, open), number, digits.size());
      if (const char* fault = expand(name, rest.substr(close + 1), names)) return fault;
    }
  }
  return nullptr;
}

}  // namespace

std::vector<std::string> parse_node_list(std::string_view text) {
  std::vector<std::string> names;
  const char* fault = nullptr;
  bool inside = false;
  for (std::size_t start = 0, end = 0; end <= text.size() && fault == nullptr; ++end) {
    const char c = end < text.size() ? text[end] : ',';
    if (c == '[' || c == ']') inside = c == '[';
    if ((inside && end < text.size()) || (c != ',' && std::isspace(static_cast<unsigned char>(c)) == 0)) continue;
    if (end > start) fault = expand("", text.substr(start, end - start), names);
    start = end + 1;
  }
  if (fault != nullptr || names.empty()) {
    throw UserError(
        fmt::format("'{}' is not a list of nodes: {}", printable(text), fault != nullptr ? fault : "it is empty"),
        fmt::format("write it like 'cn[01-04,45],login2', with at most {} nodes", format_count(kMaxNodes)));
  }
  std::set<std::string> seen;
  std::erase_if(names, [&](const std::string& name) { return !seen.insert(name).second; });
  return names;
}

bool is_same_host(std::string_view a, std::string_view b) {
  if (a.size() > b.size()) std::swap(a, b);
  return strncasecmp(a.data(), b.data(), a.size()) == 0 && (a.size() == b.size() || b[a.size()] == '.');
}

}  // namespace memtrace::text
