#include "agent/survey/private_pages.h"

#include <unistd.h>

#include <array>
#include <cerrno>

namespace memtrace::agent {
namespace {

enum class Page : std::uint8_t { untouched, own, other };

Page page_by(std::uint64_t entry) {
  constexpr std::uint64_t kPresent = 4;  // beside `swapped`, and `of a file or shared`
  const std::uint64_t state = entry >> 61;
  return state == 0 ? Page::untouched : state == kPresent ? Page::own : Page::other;
}

bool read_at(const os::Descriptor& file, std::uint64_t offset, std::span<std::byte> into) {
  return pread(file.get(), into.data(), into.size(), static_cast<off_t>(offset)) == std::ssize(into);
}

}  // namespace

PrivatePages::PrivatePages(const proc::ProcessProbe& process)
    : memory_(process.open("mem")),
      is_forbidden_(!memory_ && (errno == EACCES || errno == EPERM)),
      page_map_(process.open("pagemap")) {}

PrivatePages::Found PrivatePages::read(std::uint64_t address, std::span<std::byte> into) const {
  const auto page = static_cast<std::uint64_t>(getpagesize());
  const std::uint64_t base = address / page * page;
  const std::uint64_t end = address + into.size();
  std::array<std::uint64_t, kLongestRead / 4096 + 1> buffer{};
  const auto entries = std::span(buffer).first((end - base + page - 1) / page);
  bool is_whole = memory_ && read_at(page_map_, base / page * sizeof buffer[0], std::as_writable_bytes(entries));
  if (is_whole && std::ranges::count(entries, Page::untouched, page_by) == std::ssize(entries)) return Found::nothing;

  for (std::size_t first = 0, last = 0; first < entries.size(); first = last) {
    const Page state = page_by(entries[first]);
    while (last < entries.size() && page_by(entries[last]) == state) ++last;
    const Extent run{std::max(address, base + first * page), std::min(end, base + last * page)};
    const auto part = into.subspan(run.start - address, run.size());
    if (state == Page::own && read_at(memory_, run.start, part)) continue;
    std::ranges::fill(part, std::byte{});
    is_whole = is_whole && state == Page::untouched;
  }
  return is_whole ? Found::contents : Found::others;
}

}  // namespace memtrace::agent
