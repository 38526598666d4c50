#include "runtime/unwind/table_reader.h"

#include <algorithm>
#include <cstring>

namespace memtrace::runtime::unwind {

bool PageCopies::read(std::uint64_t key, std::size_t offset, std::span<std::uint8_t> into) const {
  const std::size_t slot = slot_of(key);
  const Label& label = labels_[slot];
  const std::uint64_t version = label.version;
  if (version % 2 != 0 || label.key != key) return false;
  std::memcpy(into.data(), &pages_[slot][offset], into.size());
  std::atomic_thread_fence(std::memory_order_acquire);
  return label.version == version;
}

void PageCopies::keep(std::uint64_t key, const void* page) {
  ++copies_;
  const std::size_t slot = slot_of(key);
  Label& label = labels_[slot];
  std::uint64_t version = label.version & ~std::uint64_t{1};
  if (!label.version.compare_exchange_strong(version, version + 1)) return;
  if (version == 0) ++filled_;
  label.key = key;
  std::memcpy(pages_[slot].data(), page, kPageBytes);
  label.version = version + 2;
}

void TableReader::take(std::span<std::uint8_t> into) {
  while (!into.empty() && !has_failed_) {
    const std::size_t offset = position_ % PageCopies::kPageBytes;
    const auto piece = into.first(std::min(into.size(), PageCopies::kPageBytes - offset));
    const std::uint64_t key = position_ / PageCopies::kPageBytes ^ std::uint64_t{era_} << 36;
    if (!copies_.read(key, offset, piece)) {
      const auto* segment = module_.segment_at(position_);
      if (segment == nullptr || (segment->p_flags & PF_R) == 0) return fail();
      loan_.borrow({position_, position_ + piece.size()});
      const auto* bytes = reinterpret_cast<const std::uint8_t*>(position_);
      std::memcpy(piece.data(), bytes, piece.size());
      copies_.keep(key, bytes - offset);
    }
    position_ += piece.size();
    into = into.subspan(piece.size());
  }
}

std::uint64_t TableReader::take_leb128(bool is_signed) {
  std::uint64_t number = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = take<std::uint8_t>();
    number |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80)
      return is_signed && byte >= 0x40 && shift < 57 ? number | ~std::uint64_t{0} << (shift + 7) : number;
  }
  fail();
  return 0;
}

std::uintptr_t TableReader::take_pointer(std::uint8_t encoding) {
  enum : std::uint8_t { kWord, kUleb128, kU16, kU32, kU64, kSleb128 = 9, kS16, kS32, kS64, kFromHere = 0x10 };
  const std::uintptr_t origin = (encoding & 0x70) == kFromHere ? position_ : 0;
  if ((encoding & 0x70) > kFromHere) fail();
  switch (encoding & 0x0f) {
    case kWord:
    case kU64:
    case kS64:
      return origin + take<std::uint64_t>();
    case kUleb128:
      return origin + take_unsigned();
    case kSleb128:
      return origin + take_signed();
    case kU16:
      return origin + take<std::uint16_t>();
    case kS16:
      return origin + take<std::int16_t>();
    case kU32:
      return origin + take<std::uint32_t>();
    case kS32:
      return origin + take<std::int32_t>();
    default:
      fail();
      return 0;
  }
}

}  // namespace memtrace::runtime::unwind
