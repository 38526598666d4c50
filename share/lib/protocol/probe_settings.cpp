#include "share/lib/protocol/probe_settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <iterator>
#include <sstream>

#include "runtime/layout/drivers.h"
#include "share/lib/protocol/settings.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"
#include "share/lib/text/user_error.h"

namespace memtrace::protocol {
namespace {

constexpr std::array kHostProbes{"cpu", "mem", "disk", "network", "osrt"};
constexpr std::array kNodeProbes{"cpu", "mem"};

std::vector<std::string> words_in(std::string_view list) {
  std::string text(list);
  std::ranges::transform(text, text.begin(),
                         [](unsigned char letter) { return letter == ',' ? ' ' : std::tolower(letter); });
  std::istringstream stream(text);
  std::vector<std::string> words(std::istream_iterator<std::string>(stream), {});
  if (words.empty()) throw UserError("the list is empty", "name something, or leave the option out");
  return words;
}

void add_probes(wire::Settings& settings, std::string_view list, std::span<const char* const> names, Probe first) {
  for (const std::string& word : words_in(list)) {
    const auto found = std::ranges::find(names, word);
    if (found == names.end())
      throw UserError(fmt::format("'{}' is not a probe", text::printable(word)),
                      fmt::format("choose from {}", fmt::join(names, ", ")));
    settings.set_probes(settings.probes() | 1U << (static_cast<int>(first) + (found - names.begin())));
  }
}

}  // namespace

bool asks_for(const wire::Settings& settings, Probe probe) {
  return (settings.probes() >> static_cast<int>(probe) & 1) != 0;
}

void apply_devices(wire::Settings& settings, std::string_view value) {
  for (const std::string& word : words_in(value)) {
    const auto* driver = std::ranges::find_if(layout::kDrivers, [&](const layout::DriverFacts& facts) {
      return word == facts.name || facts.aliases.contains(word);
    });
    if (word == "auto" || word == "all" || word == "none") {
      settings.set_drivers_off(word == "none" ? layout::kAllDrivers : 0);
      settings.set_drivers_named(false);
    } else if (driver != layout::kDrivers.end()) {
      const std::uint32_t off = settings.drivers_named() ? settings.drivers_off() : layout::kAllDrivers;
      settings.set_drivers_off(off & ~layout::bit_of(driver->driver));
      settings.set_drivers_named(true);
    } else if (word.size() < 10 && word.find_first_not_of("0123456789-") == std::string::npos) {
      for (const int index : text::parse_rank_list(word)) settings.add_devices(index);
    } else {
      std::array<const char*, layout::kDrivers.size()> names{};
      std::ranges::transform(layout::kDrivers, names.begin(), &layout::DriverFacts::name);
      throw UserError(fmt::format("'{}' is neither a driver nor a device's number", text::printable(word)),
                      fmt::format("write auto, none, numbers such as 0,1, or some of {}", fmt::join(names, ", ")));
    }
  }
}

void apply_host_probes(wire::Settings& settings, std::string_view value) {
  add_probes(settings, value, kHostProbes, Probe::cpu);
}

void apply_node_probes(wire::Settings& settings, std::string_view value) {
  add_probes(settings, value, kNodeProbes, Probe::node_cpu);
}

void apply_probed_pid(wire::Settings& settings, std::string_view value) {
  const std::int64_t pid = text::to_integer(value).value_or(0);
  if (pid < 1 || pid > INT_MAX)
    throw UserError(fmt::format("'{}' is not a pid", text::printable(value)), "give one number, as ps shows it");
  settings.set_probed_pid(static_cast<int>(pid));
}

void apply_probe_frequency(wire::Settings& settings, std::string_view value) {
  const std::int64_t hertz = text::to_integer(value.substr(0, value.find_first_of("Hh"))).value_or(0);
  if (hertz < 1 || hertz > 50)
    throw UserError(fmt::format("'{}' is not a whole number from 1 to 50", text::printable(value)),
                    "choose such a frequency, in Hz");
  settings.set_probe_hz(static_cast<double>(hertz));
}

}  // namespace memtrace::protocol
