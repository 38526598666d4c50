#include "agent/holders/remote_memory.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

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

// Parts are aligned to their size, so that none cuts through a smaller aligned structure.
Span part_from(Address start, Address end, Address size) { return {start, std::min(end, (start / size + 1) * size)}; }

}  // namespace

RemoteMemory::RemoteMemory(int pid)
    : memory_(os::Descriptor::open(fmt::format("/proc/{}/mem", pid), O_RDONLY)),
      page_map_(os::Descriptor::open(fmt::format("/proc/{}/pagemap", pid), O_RDONLY)),
      buffer_(kWindowBytes / kWord) {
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
    if (touched && read(run.start, &window.at(run.start), run.size())) {
      bytes_read_ += static_cast<std::int64_t>(run.size());
      continue;
    }
    is_whole = is_whole && !touched;
    std::memset(&window.at(run.start), 0, run.size());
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
      window = {part_from(window.end, part.end, kWindowBytes), buffer_.data()};
      const auto pages = std::span(map).subspan((window.start - part.start) / page, window.size() / page);
      if (std::ranges::none_of(pages, is_touched)) continue;
      is_whole &= fill(window, pages);
      visit(window);
    }
  }
  return is_whole;
}

}  // namespace memtrace::agent::holders
