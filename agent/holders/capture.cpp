#include "agent/holders/capture.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <sstream>

#include "share/lib/os/files.h"
#include "share/lib/text/user_error.h"

namespace memtrace::agent::holders {
namespace {

constexpr std::size_t kLongestSmaps = 1 << 30;

bool has_flag(const proc::Area& area, std::string_view flag) { return area.flags.find(flag) != std::string::npos; }

bool is_a_device(const proc::Area& area) {
  const std::string& path = area.path;
  const bool is_ram =
      path.starts_with("/dev/shm/") || path.starts_with("/dev/zero") || path.starts_with("/dev/hugepages");
  return has_flag(area, "io") || has_flag(area, "pf") || has_flag(area, "mm") || path.starts_with("anon_inode:") ||
         (path.starts_with("/dev/") && !is_ram);
}

// They point to every recorded block.
bool is_memtraces(const proc::Area& area) {
  return area.path.ends_with(layout::kLedgerSuffix) ||
         (area.path.empty() && has_flag(area, "rr") &&
          (has_flag(area, "dc") || has_flag(area, "dd") || has_flag(area, "wf")));
}

// Finding its pages takes time for each that it could have, as with a sanitizer's terabytes.
bool is_too_sparse(const proc::Area& area) {
  constexpr Address kLarge = Address{64} << 30;
  const Address size = area.end - area.start;
  return size > kLarge && size / 128 > static_cast<Address>(area.rss + area.swap + area.huge);
}

Span brk_heap(int pid, const std::vector<proc::Area>& areas) {
  constexpr int kStartOfBrk = 47;  // the field's number, where the command is the second
  const std::string stat = os::read_file(fmt::format("/proc/{}/stat", pid)).value_or("");
  std::istringstream fields(stat.substr(stat.rfind(')') + 1));
  std::string skipped;
  for (int field = 3; field < kStartOfBrk; ++field) fields >> skipped;
  Span heap;
  fields >> heap.start;
  heap.end = heap.start;
  for (const proc::Area& area : areas) {
    if (area.path == "[heap]" && heap.start != 0) heap.end = std::max(heap.end, area.end);
  }
  return heap;
}

void find_blocks(const Window& window, const std::optional<Python>& python, Capture& capture) {
  const auto page = static_cast<Address>(getpagesize());
  for (Address at = window.start; at < window.end;) {
    Address end = capture.heap.walk(window, at);
    if (end == at && python) end = python->take_page(window, at, capture.snapshot);
    if (end == at) capture.heap.look_for_large_block(window, at);
    at = std::max(at + page, (end + page - 1) / page * page);
  }
}

}  // namespace

bool may_hold_pointers(const proc::Area& area) {
  if (area.end > kAddressEnd || is_a_device(area) || is_memtraces(area)) return false;
  if (area.permissions[3] == 's') return area.permissions[1] == 'w' && area.rss + area.swap + area.huge > 0;
  return area.anonymous + area.swap + area.huge > 0;
}

Capture::Capture(int pid, const std::string& ledger_path, RemoteMemory& memory, const std::optional<Python>& python,
                 std::vector<ThreadFacts> its_threads)
    : threads(std::move(its_threads)),
      areas(proc::parse_areas(os::read_file(fmt::format("/proc/{}/smaps", pid), kLongestSmaps).value_or(""))),
      snapshot(areas),
      heap(memory, snapshot, brk_heap(pid, areas)) {
  const auto ledger = LedgerReader::open(os::Descriptor::open(ledger_path, O_RDONLY));
  const std::string name = "/" + fs::path(ledger_path).filename().string();
  if (!ledger || std::ranges::none_of(areas, [&](const proc::Area& area) { return area.path.ends_with(name); }))
    throw UserError("it has ended, or no longer records", "");
  recorded = read_recorded(memory, *ledger);
  if (ledger->header().totals[index_of(MemoryKind::managed)].live > 0)
    unread = "it has managed memory, which is never read";

  for (const proc::Area& area : areas) {
    if (!may_hold_pointers(area)) continue;
    const auto take = [&](const Window& window) {
      if (area.permissions[3] == 'p') find_blocks(window, python, *this);
      snapshot.add_pointers(window);
    };
    if (is_too_sparse(area)) {
      unread = "it has a mapping that is too large and sparse to search";
    } else if (!memory.read_touched({area.start, area.end}, take)) {
      unread = "some of its memory could not be read";
    }
  }
  heap.end_walk();
  for (std::size_t thread = 0; thread < threads.size(); ++thread) {
    std::vector<Address>& words = threads[thread].registers;
    const Address start = registers_of(thread).start;
    snapshot.add_pointers({{start, start + words.size() * kWord}, words.data()});
  }
}

}  // namespace memtrace::agent::holders
