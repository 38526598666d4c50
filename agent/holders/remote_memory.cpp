#include "agent/holders/remote_memory.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "agent/holders/arena.h"
#include "agent/inject/refusal.h"

namespace memtrace::agent::holders {
namespace {

constexpr Address kWindowBytes = 256 << 10;  // it stays in the processor's cache
constexpr Address kMapBytes = 64 * kWindowBytes;

bool is_touched(std::uint64_t page) {
  constexpr std::uint64_t kPresentOrSwapped = std::uint64_t{3} << 62;
  constexpr std::uint64_t kGuard = std::uint64_t{1} << 58;
  return (page & kPresentOrSwapped) != 0 && (page & kGuard) == 0;
}

bool is_its_alone(std::uint64_t page) { return (page >> 56 & 1) != 0; }

// Twice as fast as /proc/PID/mem. But it pins the pages, and so would copy those that a forked process shares.
bool read_pinning(int pid, Span span, void* into) {
  const iovec local{into, span.size()};
  const iovec remote{reinterpret_cast<void*>(span.start), span.size()};
  return process_vm_readv(pid, &local, 1, &remote, 1, 0) == static_cast<ssize_t>(span.size());
}

// Parts are aligned to their size, so that none cuts through a smaller aligned structure.
Span part_from(Address start, Address end, Address size) { return {start, std::min(end, (start / size + 1) * size)}; }

}  // namespace

RemoteMemory::RemoteMemory(int pid)
    : pid_(pid),
      memory_(os::Descriptor::open(fmt::format("/proc/{}/mem", pid), O_RDONLY)),
      page_map_(os::Descriptor::open(fmt::format("/proc/{}/pagemap", pid), O_RDONLY)),
      buffer_(static_cast<Address*>(arena()->allocate(kWindowBytes, getpagesize()))) {
  if (!memory_ || !page_map_) throw why_not_traceable(pid);
}

bool RemoteMemory::read(Address address, void* into, std::size_t bytes) const {
  for (auto* place = static_cast<char*>(into); bytes > 0;) {
    const ssize_t size = pread(memory_.get(), place, bytes, static_cast<off_t>(address));
    if (size <= 0) return false;
    place += size;
    address += size;
    bytes -= size;
  }
  return true;
}

bool RemoteMemory::fill(const Window& window, std::span<const std::uint64_t> pages) {
  const Address page = window.size() / pages.size();
  bool is_whole = true;
  for (std::size_t first = 0, end = 0; first < pages.size(); first = end) {
    const bool touched = is_touched(pages[first]);
    while (end < pages.size() && is_touched(pages[end]) == touched) ++end;
    const Span run{window.start + first * page, window.start + end * page};
    void* into = &window.at(run.start);
    const bool may_pin = std::ranges::all_of(pages.subspan(first, end - first), is_its_alone);
    if (touched && ((may_pin && read_pinning(pid_, run, into)) || read(run.start, into, run.size()))) {
      bytes_read_ += static_cast<std::int64_t>(run.size());
      continue;
    }
    is_whole = is_whole && !touched;
    std::memset(into, 0, run.size());
  }
  return is_whole;
}

bool RemoteMemory::read_touched(Span span, const std::function<void(const Window&)>& visit) {
  const auto page = static_cast<Address>(getpagesize());
  std::vector<std::uint64_t> map;
  bool is_whole = true;
  for (Span part{0, span.start}; part.end < span.end;) {
    part = part_from(part.end, span.end, kMapBytes);
    map.resize(part.size() / page);
    const auto map_bytes = static_cast<ssize_t>(map.size() * sizeof map[0]);
    if (pread(page_map_.get(), map.data(), map_bytes, static_cast<off_t>(part.start / page * sizeof map[0])) !=
        map_bytes)
      return false;
    for (Window window{{0, part.start}, nullptr}; window.end < part.end;) {
      window = {part_from(window.end, part.end, kWindowBytes), buffer_};
      const auto pages = std::span(map).subspan((window.start - part.start) / page, window.size() / page);
      if (std::ranges::none_of(pages, is_touched)) continue;
      is_whole &= fill(window, pages);
      visit(window);
    }
  }
  return is_whole;
}

}  // namespace memtrace::agent::holders
