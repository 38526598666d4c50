#include "share/lib/text/units.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "share/lib/text/printable.h"
#include "share/lib/text/user_error.h"

namespace memtrace::text {
namespace {

struct Unit {
  std::string_view names;  // in lower case, each between spaces
  double factor;
};

constexpr auto kSizeUnits = std::to_array<Unit>({
    {" b byte bytes ", 1},
    {" k ki kib kibibyte kibibytes ", 0x1p10},
    {" m mi mib mebibyte mebibytes ", 0x1p20},
    {" g gi gib gibibyte gibibytes ", 0x1p30},
    {" t ti tib tebibyte tebibytes ", 0x1p40},
    {" p pi pib pebibyte pebibytes ", 0x1p50},
    {" kb kbyte kbytes kilobyte kilobytes ", 1e3},
    {" mb mbyte mbytes megabyte megabytes ", 1e6},
    {" gb gbyte gbytes gigabyte gigabytes ", 1e9},
    {" tb tbyte tbytes terabyte terabytes ", 1e12},
    {" pb pbyte pbytes petabyte petabytes ", 1e15},
});
constexpr auto kTimeUnits = std::to_array<Unit>({
    {" us µs μs usec usecs microsecond microseconds ", 1e-6},
    {" ms msec msecs millisecond milliseconds ", 1e-3},
    {" s sec secs second seconds ", 1},
    {" m min mins minute minutes ", 60},
    {" h hr hrs hour hours ", 3600},
    {" d day days ", 86400},
    {" w week weeks ", 604800},
});

constexpr double kLargest = 0x1p62;

struct Quantity {
  double number = 0;
  double factor = 0;  // 0 if it has no unit
};

// Takes a number and its unit off the front of the text.
std::optional<Quantity> take_quantity(std::string_view& text, std::span<const Unit> units) {
  text = trimmed(text);
  Quantity quantity;
  const auto [after, error] = std::from_chars(text.begin(), text.end(), quantity.number);
  if (error != std::errc() || text.front() == '-') return std::nullopt;
  const auto* next = std::find_if(after, text.end(), [](unsigned char c) { return std::isdigit(c) != 0; });
  std::string name(trimmed({after, next}));
  text = {next, text.end()};
  if (name.empty()) return quantity;
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  for (const Unit& unit : units) {
    if (unit.names.find(" " + name + " ") != std::string_view::npos) quantity.factor = unit.factor;
  }
  return quantity.factor == 0 || name.find(' ') != std::string::npos ? std::nullopt : std::optional(quantity);
}

// A bare number, or parts with ever smaller units, such as 1h30m.
std::optional<double> sum_of_parts(std::string_view text, std::span<const Unit> units) {
  double sum = 0;
  for (double last_factor = kLargest;;) {
    const auto part = take_quantity(text, units);
    const bool is_only_part = last_factor == kLargest && text.empty();
    if (!part || part->factor >= last_factor || (part->factor == 0 && !is_only_part)) return std::nullopt;
    sum += part->number * (part->factor == 0 ? 1 : part->factor);
    if (text.empty()) return sum < kLargest ? std::optional(sum) : std::nullopt;
    last_factor = part->factor;
  }
}

// Slurm's minutes:seconds, hours:minutes:seconds and days-hours[:minutes[:seconds]].
std::optional<double> clock_time(std::string_view text) {
  constexpr std::array kFactors{86400, 3600, 60, 1};
  const bool has_days = text.find('-') != std::string_view::npos;
  const auto colons = static_cast<std::size_t>(std::ranges::count(text, ':'));
  if (colons > 2 || (colons == 0 && !has_days)) return std::nullopt;
  const std::size_t first = has_days ? 0 : 3 - colons;
  double seconds = 0;
  for (std::size_t index = first;; ++index) {
    const std::size_t split = text.find(index == 0 ? '-' : ':');
    const std::string_view field = trimmed(text.substr(0, split));
    double number = 0;
    const auto [rest, error] = std::from_chars(field.begin(), field.end(), number, std::chars_format::fixed);
    if (error != std::errc() || rest != field.end() || field.front() == '-') return std::nullopt;
    if (index > first && number * kFactors.at(index) >= kFactors.at(index - 1)) return std::nullopt;
    seconds += number * kFactors.at(index);
    if (split == std::string_view::npos) return seconds < kLargest ? std::optional(seconds) : std::nullopt;
    text.remove_prefix(split + 1);
  }
}

}  // namespace

std::int64_t parse_size(std::string_view text) {
  const auto bytes = sum_of_parts(text, kSizeUnits);
  if (!bytes) {
    throw UserError(fmt::format("'{}' is not a size", printable(text)), "write it like 512K, 1.5GiB, 12GB or 4096");
  }
  return std::llround(*bytes);
}

std::int64_t parse_memory_limit(std::string_view text) {
  const std::int64_t bytes = parse_size(text);
  if (bytes < 1 << 20)
    throw UserError(fmt::format("'{}' is less than 1 MiB", printable(text)), "give a unit, as in 4000M or 4G");
  return bytes;
}

double parse_time(std::string_view text) {
  auto seconds = sum_of_parts(text, kTimeUnits);
  if (!seconds) seconds = clock_time(text);
  if (!seconds) {
    throw UserError(fmt::format("'{}' is not a time", printable(text)), "write it like 20ms, 90, 1h30m or 01:30:00");
  }
  return *seconds;
}

std::optional<std::int64_t> to_integer(std::string_view text) {
  text = trimmed(text);
  std::int64_t value = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && rest == text.end() ? std::optional(value) : std::nullopt;
}

std::string format_size(std::int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  auto value = static_cast<double>(bytes) / 1024;
  const char* prefix = "KMGTPE";
  for (; value >= 1023.5; ++prefix) value /= 1024;
  return fmt::format("{:.{}f} {}iB", value, value < 99.95 ? 1 : 0, *prefix);
}

std::string format_time(double seconds) {
  if (seconds < 0.9995) return fmt::format("{:.0f} ms", std::max(seconds, 0.0) * 1000);
  if (seconds < 99.95) return fmt::format("{:.1f} s", seconds);
  if (seconds < 6000) return fmt::format("{:.1f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

std::string format_count(std::int64_t count) { return fmt::format("{}", fmt::group_digits(std::max(count, 0L))); }

std::string counted(std::int64_t count, std::string_view noun) {
  const char* plural = noun.ends_with('s') ? "es" : "s";
  return fmt::format("{} {}{}", format_count(count), noun, count == 1 ? "" : plural);
}

}  // namespace memtrace::text
