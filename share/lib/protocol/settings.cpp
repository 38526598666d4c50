#include "share/lib/protocol/settings.h"

#include <fmt/core.h>
#include <strings.h>

#include <algorithm>
#include <sstream>

#include "runtime/layout/rank_folder.h"
#include "share/lib/os/files.h"
#include "share/lib/os/process.h"
#include "share/lib/protocol/probe_settings.h"
#include "share/lib/text/node_list.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"
#include "share/lib/text/user_error.h"

namespace memtrace::protocol {
namespace {

using layout::Sampling;

constexpr std::int64_t kWidestSample = std::int64_t{1} << 30;
constexpr std::size_t kMaxTags = 64;
constexpr std::size_t kMaxTagBytes = 1024;

bool is_one_of(std::string_view value, std::initializer_list<const char*> words) {
  const std::string word(text::trimmed(value));
  return std::ranges::any_of(words, [&](const char* known) { return strcasecmp(known, word.c_str()) == 0; });
}

bool parse_switch(std::string_view value) {
  if (is_one_of(value, {"1", "true", "yes", "on"})) return true;
  if (is_one_of(value, {"0", "false", "no", "off"})) return false;
  throw UserError(fmt::format("'{}' is neither on nor off", text::printable(value)), "write 1 or 0");
}

void set_sampling(wire::Settings& settings, Sampling sampling, std::int64_t interval) {
  settings.set_sampling(static_cast<std::uint32_t>(sampling));
  settings.set_sample_interval(interval);
}

void apply_output(wire::Settings& settings, std::string_view value) {
  if (text::trimmed(value).empty()) throw UserError("the name is empty", "name a file, or leave the option out");
  settings.set_output(std::string(text::trimmed(value)));
}

void apply_sample(wire::Settings& settings, std::string_view value) {
  if (is_one_of(value, {"auto"})) return set_sampling(settings, Sampling::automatic, 0);
  const std::int64_t interval = text::parse_size(value);
  if (interval < 1 || interval > kWidestSample) {
    throw UserError(fmt::format("'{}' is not between 1 and 1G", text::printable(value)),
                    "choose such a size, or use --exact");
  }
  set_sampling(settings, Sampling::fixed, interval);
}

void apply_exact(wire::Settings& settings, std::string_view value) {
  if (parse_switch(value)) set_sampling(settings, Sampling::exact, 0);
}

void apply_interval(wire::Settings& settings, std::string_view value) {
  const double seconds = text::parse_time(value);
  if (seconds < 0.001 || seconds > 3600) {
    throw UserError(fmt::format("'{}' is not between 1ms and 1h", text::printable(value)), "choose such a time");
  }
  settings.set_reading_interval_s(seconds);
}

void apply_tag(wire::Settings& settings, std::string_view value) {
  const std::size_t equals = value.find('=');
  if (equals == std::string_view::npos || text::trimmed(value.substr(0, equals)).empty()) {
    throw UserError(fmt::format("'{}' is not a tag", text::printable(value)), "write it like n=1000");
  }
  if (value.size() > kMaxTagBytes || settings.tags_size() == kMaxTags) {
    throw UserError("there is too much", fmt::format("use at most {} tags of {} bytes", kMaxTags, kMaxTagBytes));
  }
  wire::Pair* tag = settings.add_tags();
  tag->set_name(std::string(text::trimmed(value.substr(0, equals))));
  tag->set_value(std::string(text::trimmed(value.substr(equals + 1))));
}

void apply_search_dir(wire::Settings& settings, std::string_view value) {
  const fs::path folder = text::trimmed(value);
  if (std::error_code error; !fs::is_directory(folder, error)) {
    throw UserError(fmt::format("'{}' is not a folder", text::printable(value)),
                    "name the folder that holds the debug files");
  }
  settings.add_search_dirs(fs::absolute(folder));
}

void apply_rules(wire::Settings& settings, std::string_view value) {
  if (text::trimmed(value).empty()) throw UserError("the name is empty", "name a file, or leave the option out");
  settings.add_rules(fs::absolute(text::trimmed(value)));
}

template <void (wire::Settings::*kSet)(double)>
void apply_time(wire::Settings& settings, std::string_view value) {
  const double seconds = text::parse_time(value);
  if (seconds <= 0) throw UserError("the time is zero", "give a longer one, or leave the option out");
  (settings.*kSet)(seconds);
}

void apply_data_limit(wire::Settings& settings, std::string_view value) {
  settings.set_data_limit(text::parse_size(value));
}

void apply_memory_limit(wire::Settings& settings, std::string_view value) {
  settings.set_memory_limit(text::parse_memory_limit(value));
}

void apply_ranks(wire::Settings& settings, std::string_view value) {
  const std::string more = text::format_rank_list(text::parse_rank_list(value));
  settings.set_ranks(settings.ranks().empty() ? more : settings.ranks() + "," + more);
}

void apply_nodes(wire::Settings& settings, std::string_view value) {
  for (const std::string& node : parse_nodes(value)) settings.add_nodes(node);
}

void apply_aggregator_host(wire::Settings& settings, std::string_view value) {
  const std::vector<std::string> hosts = text::parse_node_list(value);
  if (hosts.size() != 1)
    throw UserError(fmt::format("'{}' is not one host", text::printable(value)), "write it like cn07");
  settings.set_aggregator_host(hosts[0]);
}

template <void (wire::Settings::*kSet)(bool)>
void apply_switch(wire::Settings& settings, std::string_view value) {
  (settings.*kSet)(parse_switch(value));
}

void apply_device_switch(wire::Settings& settings, std::string_view value) {
  if (!parse_switch(value)) apply_devices(settings, "none");
}

// A new option is one more row, and a field of wire::Settings.
constexpr auto kOptions = std::to_array<Option>({
    {"-o,--output", "MEMTRACE_OUTPUT", "FILE", 0, "The job file (default: memtrace.<program>.<job id>.h5)",
     apply_output},
    {"--sample", "MEMTRACE_SAMPLE", "auto|SIZE", 0, "Mean bytes between recorded blocks (default: auto)", apply_sample},
    {"--exact", "MEMTRACE_EXACT", "", 0, "Record every block, whatever it costs", apply_exact},
    {"--holders", "MEMTRACE_HOLDERS", "", 0, "Find out whether growing blocks are lost or held, and by what",
     apply_switch<&wire::Settings::set_holders>},
    {"--no-frameworks", "MEMTRACE_NO_FRAMEWORKS", "", 0, "Do not listen to PyTorch, Kokkos, NVTX, ROCTx or ITT's tasks",
     apply_switch<&wire::Settings::set_no_frameworks>},
    {"--interval", "MEMTRACE_INTERVAL", "TIME", 0, "Time between readings (default: 20ms, widening)", apply_interval},
    {"--tag", "MEMTRACE_TAG", "NAME=VALUE", ',', "Label the job file; may be repeated", apply_tag},
    {"--search-dir", "MEMTRACE_SEARCH_DIR", "DIR", ':', "Look here for debug files; may be repeated", apply_search_dir},
    {"--rules", "MEMTRACE_RULES", "FILE", ':', "Frame rules for the summary (default: the nearest memtrace.rules)",
     apply_rules},
    {"--ranks", "MEMTRACE_RANKS", "LIST", 0, "Only these ranks, such as 0,4-7", apply_ranks},
    {"--nodes", "MEMTRACE_NODES", "LIST", 0, "Only these nodes, such as 'cn[01-04]'", apply_nodes},
    {"--start-paused", "MEMTRACE_START_PAUSED", "", 0, "Record no allocation until resumed",
     apply_switch<&wire::Settings::set_start_paused>},
    {"--resume-after", "MEMTRACE_RESUME_AFTER", "TIME", 0, "Start paused, and resume after this long",
     apply_time<&wire::Settings::set_resume_after_s>},
    {"--duration", "MEMTRACE_DURATION", "TIME", 0, "End the collection this long after recording begins",
     apply_time<&wire::Settings::set_duration_s>},
    {"--data-limit", "MEMTRACE_DATA_LIMIT", "SIZE", 0, "Keep coarser history, to stay within this (0 is none)",
     apply_data_limit},
    {"--mem-limit", "MEMTRACE_MEM_LIMIT", "SIZE", 0, "The memory that the job may use on each node",
     apply_memory_limit},
    {"--devices", "MEMTRACE_DEVICES", "auto|none|LIST", 0,
     "Drivers to follow, such as cuda,opencl, or devices to watch, such as 0,1", apply_devices},
    {"--host-sys", "MEMTRACE_HOST_SYS", "LIST", 0, "Record each rank's cpu, mem, disk, network or osrt (OS calls)",
     apply_host_probes},
    {"--host-sys-usage", "MEMTRACE_HOST_SYS_USAGE", "LIST", 0,
     "Record the cpu or mem of each node, and of every process on it", apply_node_probes},
    {"--host-sys-usage-freq", "MEMTRACE_HOST_SYS_USAGE_FREQ", "HZ", 0,
     "Readings a second for those two, 1 to 50 (default: 50)", apply_probe_frequency},
    {"--host-sys-pid", "MEMTRACE_HOST_SYS_PID", "PID", 0, "Of the node's processes, only this one", apply_probed_pid},
    {"--sys-devices", "MEMTRACE_SYS_DEVICES", "all|LIST", 0, "msprof's name for --devices", apply_devices},
    {"--sys-period", "MEMTRACE_SYS_PERIOD", "TIME", 0, "msprof's name for --duration",
     apply_time<&wire::Settings::set_duration_s>},
    {"--sys-hardware-mem", "MEMTRACE_SYS_HARDWARE_MEM", "on|off", 0, "msprof's switch for device memory (default: on)",
     apply_device_switch},
    {"--aggregator-host", "MEMTRACE_AGGREGATOR_HOST", "HOST", 0,
     "Write the job file from this host (default: rank 0's)", apply_aggregator_host},
    {"--force", "MEMTRACE_FORCE", "", 0, "Overwrite the output", apply_switch<&wire::Settings::set_force>},
    {"-q,--quiet", "MEMTRACE_QUIET", "", 0, "Print no summary", apply_switch<&wire::Settings::set_quiet>},
    {"-v,--verbose", "MEMTRACE_VERBOSE", "", 0, "Log memtrace's own work", apply_switch<&wire::Settings::set_verbose>},
});

void apply(const Option& option, std::string_view source, std::string_view value, wire::Settings& settings) {
  try {
    option.apply(settings, value);
  } catch (const UserError& error) {
    throw UserError(fmt::format("{}: {}", source, error.what()), error.remedy());
  }
}

}  // namespace

std::span<const Option> collection_options() { return kOptions; }

wire::Settings read_settings(const GivenOptions& given) {
  wire::Settings settings;
  for (const Option& option : kOptions) {
    if (given.contains(option.flags) && !given.at(option.flags).empty()) continue;
    std::istringstream values(os::environment_value(option.variable).value_or(""));
    for (std::string value; std::getline(values, value, option.separator);) {
      if (!text::trimmed(value).empty()) apply(option, option.variable, value, settings);
    }
  }
  for (const Option& option : kOptions) {
    const auto values = given.find(option.flags);
    if (values == given.end()) continue;
    const std::string_view long_flag = option.flags.substr(option.flags.find("--"));
    for (const std::string& value : values->second) apply(option, long_flag, value, settings);
  }
  if (settings.resume_after_s() > 0) settings.set_start_paused(true);
  return settings;
}

std::vector<std::string> parse_nodes(std::string_view list) {
  std::vector<std::string> nodes = text::parse_node_list(list);
  std::ranges::replace_if(nodes, text::is_localhost, os::host_name());
  return nodes;
}

std::string sampling_name(const wire::Settings& settings) {
  const auto sampling = static_cast<Sampling>(settings.sampling());
  if (sampling == Sampling::fixed) return std::to_string(settings.sample_interval());
  return sampling == Sampling::exact ? "exact" : "auto";
}

}  // namespace memtrace::protocol
