#include "agent/probes/proc.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <sstream>

#include "agent/os/files.h"
#include "agent/text/printable.h"
#include "agent/text/units.h"

namespace memtrace {
namespace {

constexpr std::size_t kMaxFileBytes = 256 << 20;
constexpr std::int64_t kMaxKibibytes = std::int64_t{1} << 47;

std::int64_t kibibytes_in(std::string_view value) {
  return std::clamp<std::int64_t>(to_integer(value.substr(0, value.find("kB"))).value_or(0), 0, kMaxKibibytes);
}

std::optional<std::int64_t> sum_of(std::string_view text, std::initializer_list<std::string_view> fields) {
  std::optional<std::int64_t> kibibytes;
  for_each_field(text, [&](std::string_view name, std::string_view value) {
    if (std::ranges::count(fields, name) != 0)
      kibibytes = std::min(kibibytes.value_or(0) + kibibytes_in(value), kMaxKibibytes);
  });
  return kibibytes ? std::optional(*kibibytes * 1024) : std::nullopt;
}

struct SizeField {
  std::string_view name;
  std::int64_t MemoryStatus::*member;
};

// RssAnon follows VmRSS, and replaces it on kernels that have it.
constexpr std::array<SizeField, 7> kSizeFields{{{"VmRSS", &MemoryStatus::rss},
                                                {"VmRSS", &MemoryStatus::anonymous},
                                                {"RssAnon", &MemoryStatus::anonymous},
                                                {"VmHWM", &MemoryStatus::high_water},
                                                {"VmSwap", &MemoryStatus::swap},
                                                {"VmSize", &MemoryStatus::virtual_size},
                                                {"VmPeak", &MemoryStatus::virtual_peak}}};

}  // namespace

ProcessStatus parse_status(std::string_view text) {
  ProcessStatus status;
  for_each_field(text, [&](std::string_view name, std::string_view value) {
    if (name == "Name") status.name = trimmed(value);
    if (name == "PPid") status.parent = to_integer(value).value_or(0);
    if (name == "State") status.alive = !trimmed(value).starts_with('Z') && !trimmed(value).starts_with('X');
    if (name == "Threads" && to_integer(value) > 1) status.alive = true;
    for (const SizeField& field : kSizeFields) {
      if (name != field.name) continue;
      if (!status.memory) status.memory.emplace();
      *status.memory.*field.member = kibibytes_in(value) * 1024;
    }
  });
  return status;
}

std::optional<PageTotals> parse_page_totals(std::string_view text) {
  const auto pss = sum_of(text, {"Pss"});
  if (!pss) return std::nullopt;
  return PageTotals{.pss = *pss,
                    .rss = sum_of(text, {"Rss"}).value_or(0),
                    .anonymous = sum_of(text, {"Anonymous"}).value_or(0),
                    .unshared = sum_of(text, {"Private_Clean", "Private_Dirty"}).value_or(*pss)};
}

ProcessProbe::ProcessProbe(std::int64_t pid, const fs::path& root)
    : folder_(Descriptor::open(root / "proc" / std::to_string(pid), O_RDONLY | O_DIRECTORY)),
      status_(openat(folder_.get(), "status", O_RDONLY | O_CLOEXEC)) {}

ProcessStatus ProcessProbe::status() const { return parse_status(status_.read_all(kMaxFileBytes).value_or("")); }

std::optional<PageTotals> ProcessProbe::page_totals() const {
  const auto totals = parse_page_totals(read("smaps_rollup"));
  return totals ? totals : parse_page_totals(read("smaps"));
}

std::vector<std::int64_t> ProcessProbe::children() const {
  std::vector<std::int64_t> children;
  for (const std::string& thread : names_in(fmt::format("/proc/self/fd/{}/task", folder_.get()))) {
    std::istringstream pids(read(fmt::format("task/{}/children", thread)));
    for (std::int64_t pid = 0; pids >> pid;) children.push_back(pid);
  }
  return children;
}

std::string ProcessProbe::read(const std::string& name) const {
  return open(name.c_str()).read_all(kMaxFileBytes).value_or("");
}

Descriptor ProcessProbe::open(const char* name) const {
  return Descriptor(openat(folder_.get(), name, O_RDONLY | O_CLOEXEC));
}

std::uint64_t own_pid_namespace() {
  struct stat status {};
  return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

}  // namespace memtrace
