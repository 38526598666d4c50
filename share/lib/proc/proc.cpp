#include "share/lib/proc/proc.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <sstream>

#include "share/lib/os/files.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/units.h"

namespace memtrace::proc {
namespace {

constexpr std::size_t kMaxFileBytes = 256 << 20;
constexpr std::int64_t kMaxKibibytes = std::int64_t{1} << 47;

std::int64_t kibibytes_in(std::string_view value) {
  return std::clamp<std::int64_t>(text::to_integer(value.substr(0, value.find("kB"))).value_or(0), 0, kMaxKibibytes);
}

template <typename Sizes>
struct SizeField {
  std::string_view name;
  std::int64_t Sizes::*member;
};

constexpr std::array<SizeField<PageTotals>, 5> kPageFields{{{"Pss", &PageTotals::pss},
                                                            {"Rss", &PageTotals::rss},
                                                            {"Anonymous", &PageTotals::anonymous},
                                                            {"Private_Clean", &PageTotals::unshared},
                                                            {"Private_Dirty", &PageTotals::unshared}}};

// RssAnon follows VmRSS, and replaces it on kernels that have it.
constexpr std::array<SizeField<MemoryStatus>, 11> kSizeFields{{{"VmRSS", &MemoryStatus::rss},
                                                               {"VmRSS", &MemoryStatus::anonymous},
                                                               {"RssAnon", &MemoryStatus::anonymous},
                                                               {"RssFile", &MemoryStatus::files},
                                                               {"RssShmem", &MemoryStatus::segments},
                                                               {"VmPTE", &MemoryStatus::page_tables},
                                                               {"HugetlbPages", &MemoryStatus::huge_pool},
                                                               {"VmHWM", &MemoryStatus::high_water},
                                                               {"VmSwap", &MemoryStatus::swap},
                                                               {"VmSize", &MemoryStatus::virtual_size},
                                                               {"VmPeak", &MemoryStatus::virtual_peak}}};

}  // namespace

ProcessStatus parse_status(std::string_view text) {
  ProcessStatus status;
  for_each_field(text, [&](std::string_view name, std::string_view value) {
    if (name == "Name") status.name = text::trimmed(value);
    if (name == "PPid") status.parent = text::to_integer(value).value_or(0);
    if (name == "State")
      status.alive = !text::trimmed(value).starts_with('Z') && !text::trimmed(value).starts_with('X');
    if (name == "Threads") status.threads = text::to_integer(value).value_or(1);
    status.alive = status.alive || status.threads > 1;
    for (const auto& field : kSizeFields) {
      if (name != field.name) continue;
      if (!status.memory) status.memory.emplace();
      *status.memory.*field.member = kibibytes_in(value) * 1024;
    }
  });
  return status;
}

std::optional<PageTotals> parse_page_totals(std::string_view text) {
  std::optional<PageTotals> totals;
  for_each_field(text, [&](std::string_view name, std::string_view value) {
    if (totals && name == "Pss_File") totals->file_pss = kibibytes_in(value) * 1024;
    if (totals && name == "Pss_Shmem") totals->segment_pss = kibibytes_in(value) * 1024;
    for (const auto& field : kPageFields) {
      if (name != field.name) continue;
      if (!totals) totals.emplace();
      std::int64_t& sum = *totals.*field.member;
      sum = std::min(sum + kibibytes_in(value) * 1024, kMaxKibibytes * 1024);
    }
  });
  return totals;
}

ProcessProbe::ProcessProbe(std::int64_t pid, const fs::path& root)
    : folder_(os::Descriptor::open(root / "proc" / std::to_string(pid), O_RDONLY | O_DIRECTORY)),
      status_(openat(folder_.get(), "status", O_RDONLY | O_CLOEXEC)) {}

ProcessStatus ProcessProbe::status() const { return parse_status(status_.read_all(kMaxFileBytes).value_or("")); }

std::optional<PageTotals> ProcessProbe::page_totals() const {
  const auto totals = parse_page_totals(read("smaps_rollup"));
  return totals ? totals : parse_page_totals(read("smaps"));
}

std::vector<std::int64_t> ProcessProbe::children() const {
  std::vector<std::int64_t> children;
  for (const std::string& thread : os::names_in(fmt::format("/proc/self/fd/{}/task", folder_.get()))) {
    std::istringstream pids(read(fmt::format("task/{}/children", thread)));
    for (std::int64_t pid = 0; pids >> pid;) children.push_back(pid);
  }
  return children;
}

std::string ProcessProbe::read(const std::string& name) const {
  return open(name.c_str()).read_all(kMaxFileBytes).value_or("");
}

os::Descriptor ProcessProbe::open(const char* name) const {
  return os::Descriptor(openat(folder_.get(), name, O_RDONLY | O_CLOEXEC));
}

std::uint64_t own_pid_namespace() {
  struct stat status {};
  return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

}  // namespace memtrace::proc
