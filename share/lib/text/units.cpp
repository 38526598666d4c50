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
  std::string_view name;
  double factor;
};

constexpr std::array<Unit, 14> kSizeUnits{{
    {"", 1},
    {"b", 1},
    {"k", 0x1p10},
    {"kib", 0x1p10},
    {"kb", 1e3},
    {"m", 0x1p20},
    {"mib", 0x1p20},
    {"mb", 1e6},
    {"g", 0x1p30},
    {"gib", 0x1p30},
    {"gb", 1e9},
    {"t", 0x1p40},
    {"tib", 0x1p40},
    {"tb", 1e12},
}};
constexpr std::array<Unit, 8> kTimeUnits{
    {{"", 1}, {"ms", 1e-3}, {"s", 1}, {"sec", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}}};

constexpr double kLargest = 0x1p62;

std::optional<double> quantity(std::string_view text, std::span<const Unit> units) {
  text = trimmed(text);
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || text.front() == '-') return std::nullopt;
  std::string name(trimmed({rest, text.end()}));
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  const auto unit = std::ranges::find(units, name, &Unit::name);
  if (unit == units.end() || !(number * unit->factor < kLargest)) return std::nullopt;
  return number * unit->factor;
}

// Slurm's [days-]hours:minutes:seconds, or minutes:seconds.
std::optional<double> clock_time(std::string_view text) {
  double seconds = 0;
  const std::size_t dash = text.find('-');
  const auto colons = std::ranges::count(text, ':');
  if (colons > 2 || (dash != std::string_view::npos && colons != 2)) return std::nullopt;
  for (const double factor : {1, 60, 3600, 86400}) {
    const std::size_t split = text.rfind(factor == 3600 ? '-' : ':');
    const auto field = to_integer(text.substr(split + 1));
    const bool is_first = split == std::string_view::npos;
    if (!field || *field < 0 || (!is_first && *field >= (factor == 3600 ? 24 : 60))) return std::nullopt;
    seconds += factor * static_cast<double>(*field);
    if (is_first) return seconds < kLargest ? std::optional(seconds) : std::nullopt;
    text = text.substr(0, split);
  }
  return std::nullopt;
}

}  // namespace

std::int64_t parse_size(std::string_view text) {
  const auto bytes = quantity(text, kSizeUnits);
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
  const auto seconds = text.find(':') == std::string_view::npos ? quantity(text, kTimeUnits) : clock_time(text);
  if (!seconds) {
    throw UserError(fmt::format("'{}' is not a time", printable(text)), "write it like 20ms, 90, 5m or 01:30:00");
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
