#include "share/lib/job/output_name.h"

#include <fmt/core.h>

#include <algorithm>

namespace memtrace::job {
namespace {

constexpr std::size_t kLongestPart = 100;

// A job's name is free text, and must not name another folder, hide the file or make it look like an option.
std::string as_part_of_name(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c == '/' || std::iscntrl(c) != 0; }, '_');
  if (text.starts_with('.') || text.starts_with('-')) text[0] = '_';
  return text.substr(0, kLongestPart);
}

std::string filled_in(std::string_view pattern, const std::map<char, std::string>& values) {
  std::string text;
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    const auto value = pattern[at] == '%' && at + 1 < pattern.size() ? values.find(pattern[at + 1]) : values.end();
    text += value == values.end() ? std::string(1, pattern[at]) : as_part_of_name(value->second);
    if (value != values.end()) ++at;
  }
  return text;
}

}  // namespace

fs::path output_path(std::string_view pattern, const Identity& identity, const os::Environment& variables,
                     const fs::path& program) {
  const auto value_or = [&](const char* name, const std::string& otherwise) {
    const auto found = variables.find(name);
    return found == variables.end() || found->second.empty() ? otherwise : found->second;
  };
  const std::string job = value_or("SLURM_JOB_ID", identity.id);
  const std::map<char, std::string> values{{'j', job},
                                           {'s', slurm_id_of(identity).step},
                                           {'A', value_or("SLURM_ARRAY_JOB_ID", job)},
                                           {'a', value_or("SLURM_ARRAY_TASK_ID", "0")},
                                           {'x', value_or("SLURM_JOB_NAME", program.filename())},
                                           {'%', "%"}};
  const std::string name =
      fmt::format("memtrace.{}.{}.h5", program.filename().string().substr(0, kLongestPart), identity.id);
  fs::path output = fs::absolute(pattern.empty() ? name : filled_in(pattern, values));
  std::error_code ignored;
  if (fs::is_directory(output, ignored) || !output.has_filename()) output /= name;
  return output;
}

}  // namespace memtrace::job
