#include "share/lib/proc/load.h"

#include <unistd.h>

#include <charconv>

#include "share/lib/proc/proc.h"
#include "share/lib/text/printable.h"

namespace memtrace::proc {

// A number too large for us, such as a limit that is infinite, reads as 0.
std::vector<std::int64_t> numbers_in(std::string_view text, std::size_t most) {
  constexpr std::int64_t kLargest = std::int64_t{1} << 62;
  std::vector<std::int64_t> numbers;
  numbers.reserve(most);
  while (numbers.size() < most) {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
    std::int64_t number = 0;
    const char* end = std::from_chars(text.begin(), text.end(), number).ptr;
    if (end == text.begin()) break;
    numbers.push_back(number >= 0 && number < kLargest ? number : 0);
    text.remove_prefix(end - text.begin());
  }
  return numbers;
}

std::optional<ProcessStat> parse_stat(std::string_view text) {
  // The name may hold anything, brackets too. The numbers begin with the fourth field.
  const std::size_t open = text.find('(');
  const std::size_t close = text.rfind(')');
  if (open == std::string_view::npos || close == std::string_view::npos || close < open || close + 3 > text.size())
    return std::nullopt;
  const std::vector<std::int64_t> numbers = numbers_in(text.substr(close + 3), 36);
  if (numbers.size() < 36) return std::nullopt;
  const auto field = [&](std::size_t number) { return numbers[number - 4]; };
  const auto ticks = [&](std::size_t first) {
    return static_cast<double>(field(first) + field(first + 1)) / static_cast<double>(sysconf(_SC_CLK_TCK));
  };
  return ProcessStat{
      std::string(text.substr(open + 1, close - open - 1)),       ticks(14), ticks(16), field(22), field(23),
      std::min(field(24), std::int64_t{1} << 40) * getpagesize(), field(39), field(10)};
}

std::optional<std::int64_t> parse_field(std::string_view text, std::string_view name) {
  for (std::size_t at = text.find(name); at != std::string_view::npos; at = text.find(name, at + 1)) {
    std::string_view line = text.substr(at + name.size());
    if ((at != 0 && text[at - 1] != '\n') || !line.starts_with(':')) continue;
    line = line.substr(1, line.find('\n') - 1);
    const std::vector<std::int64_t> number = numbers_in(line, 1);
    if (!number.empty()) return line.ends_with("kB") ? std::min(number[0], std::int64_t{1} << 47) * 1024 : number[0];
  }
  return std::nullopt;
}

std::vector<Interface> parse_interfaces(std::string_view text) {
  std::vector<Interface> interfaces;
  for_each_field(text, [&](std::string_view name, std::string_view values) {
    const std::vector<std::int64_t> numbers = numbers_in(values, 9);
    if (numbers.size() == 9) interfaces.push_back({text::trimmed(name), numbers[0], numbers[8]});
  });
  return interfaces;
}

}  // namespace memtrace::proc
