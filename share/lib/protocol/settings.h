// The collection options. One table gives the flags of `memtrace run` and the variables of a preloaded runtime.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace memtrace::wire {
class Settings;
}

namespace memtrace::protocol {

struct Option {
  std::string_view flags;
  const char* variable;
  std::string_view value_name;  // empty for a switch
  char separator;               // between the values in the variable of an option that may be repeated
  std::string_view help;
  void (*apply)(wire::Settings& settings, std::string_view value);
};

std::span<const Option> collection_options();

// What --host-sys and --host-sys-usage ask for.
enum class Probe : std::uint8_t { cpu, mem, disk, network, osrt, node_cpu, node_mem };
bool asks_for(const wire::Settings& settings, Probe probe);

// The values on a command line, by the option's `flags`.
using GivenOptions = std::map<std::string_view, std::vector<std::string>>;

// A flag wins over its variable. Throws UserError.
wire::Settings read_settings(const GivenOptions& given);

// The hosts that --nodes names, with this one's name for `localhost`. Throws UserError.
std::vector<std::string> parse_nodes(std::string_view list);

// "auto", "exact" or a size in bytes.
std::string sampling_name(const wire::Settings& settings);

}  // namespace memtrace::protocol
