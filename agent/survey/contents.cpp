#include "agent/survey/contents.h"

#include <array>
#include <cstring>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace memtrace::agent {
namespace {

constexpr std::size_t kSampleParts = 9;
constexpr std::size_t kSamplePartBytes = 2048;
constexpr int kReadsInStep = 16;

bool add_part(const PrivatePages& pages, Extent block, std::uint64_t offset, std::span<std::byte> buffer,
              std::uint64_t& sum) {
  const PrivatePages::Found found = pages.read(block.start + offset, buffer);
  if (found != PrivatePages::Found::contents) return found == PrivatePages::Found::nothing;
  const bool is_zero =
      buffer[0] == std::byte{} && std::memcmp(buffer.data(), buffer.data() + 1, buffer.size() - 1) == 0;
  if (!is_zero) sum += XXH3_64bits_withSeed(buffer.data(), buffer.size(), offset);
  return true;
}

std::int64_t as_column(std::uint64_t sum) { return static_cast<std::int64_t>(sum >> 1); }

}  // namespace

std::size_t sample_parts(std::size_t blocks) { return blocks * std::max<std::size_t>(2, kSampleParts / blocks); }

std::optional<ContentSample> sample_of(const PrivatePages& pages, std::span<const Extent> blocks) {
  const std::size_t parts = sample_parts(blocks.size()) / blocks.size();
  std::array<std::byte, kSamplePartBytes> buffer;
  std::uint64_t sum = 0;
  for (const Extent block : blocks) {
    if (block.size() < parts * buffer.size()) return std::nullopt;
    for (std::size_t part = 0; part < parts; ++part) {
      if (!add_part(pages, block, (block.size() - buffer.size()) * part / (parts - 1), buffer, sum))
        return std::nullopt;
    }
  }
  return ContentSample{as_column(sum), static_cast<std::int64_t>(blocks.size() * parts * buffer.size())};
}

void WholeHash::step(const PrivatePages& pages) {
  std::array<std::byte, PrivatePages::kLongestRead> buffer;
  for (int reads = 0; reads < kReadsInStep && !is_over(); ++reads) {
    const Extent block = blocks_[block_];
    const auto part = std::span(buffer).first(std::min<std::uint64_t>(buffer.size(), block.size() - offset_));
    has_failed_ = !add_part(pages, block, offset_, part, sum_);
    offset_ += part.size();
    if (offset_ < block.size()) continue;
    ++block_;
    offset_ = 0;
  }
}

std::optional<std::int64_t> WholeHash::hash() const {
  return has_failed_ ? std::nullopt : std::optional(as_column(sum_));
}

}  // namespace memtrace::agent
