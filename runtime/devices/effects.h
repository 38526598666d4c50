// The shapes that drivers' calls have in common, for the back ends' tables. The numbers are those of arguments.
#pragma once

#include "runtime/bind/rebind.h"
#include "runtime/machine/machine.h"
#include "runtime/record/device_recorder.h"

namespace memtrace::runtime::devices {

template <typename T>
T* as(Word word) {
  return reinterpret_cast<T*>(word);
}

inline Effect waits(const Word* /*arguments*/) { return {}; }

inline Effect needs_memory(const Word* /*arguments*/) { return {.what = Effect::needs_memory}; }

template <MemoryKind kKind, int kMade = 0, int kSize = 1>
Effect allocates(const Word* arguments) {
  return {.what = Effect::allocates, .kind = kKind, .size = arguments[kSize], .made = as<const Word>(arguments[kMade])};
}

// In a stream's order, from a pool that belongs to no context.
inline Effect allocates_from_pool(const Word* arguments) {
  Effect effect = allocates<MemoryKind::device>(arguments);
  effect.outlives_context = true;
  return effect;
}

// (made, pitch, width, height)
inline Effect allocates_rows(const Word* arguments) {
  Effect effect = allocates<MemoryKind::device>(arguments);
  effect.size = arguments[2] * arguments[3];
  effect.settle = [](Effect& done, const Word* given) { done.size = *as<const Word>(given[1]) * given[3]; };
  return effect;
}

// (made, size): memory with a handle and no address, which lives while it is held or mapped.
inline Effect allocates_physical(const Word* arguments, bool on_host, Word device) {
  Effect effect = allocates_from_pool(arguments);
  effect.block.is_handle = true;
  effect.place(on_host, device);
  return effect;
}

// (address, size) from `kFirst` on, and the handle as number 3.
template <int kFirst = 0>
Effect maps(const Word* arguments) {
  return {.what = Effect::allocates,
          .tenure = Tenure::mapping,
          .block = {arguments[kFirst]},
          .size = arguments[kFirst + 1],
          .owner = arguments[3]};
}

template <int kFirst = 0>
Effect unmaps(const Word* arguments) {
  return {.what = Effect::unmaps, .block = {arguments[kFirst]}, .size = arguments[kFirst + 1]};
}

template <int kMade = 0>
Effect retains(const Word* arguments) {
  return {.what = Effect::retains, .block = {0, true}, .made = as<const Word>(arguments[kMade])};
}

inline Effect registers(const Word* arguments) {
  return {.what = Effect::allocates,
          .kind = MemoryKind::pinned,
          .tenure = Tenure::registered,
          .block = {arguments[0]},
          .size = arguments[1]};
}

template <int kMade = 0, bool kIsHandle = false>
Effect imports(const Word* arguments) {
  return {.what = Effect::imports, .block = {0, kIsHandle}, .made = as<const Word>(arguments[kMade])};
}

template <bool kIsHandle = false, int kBlock = 0>
Effect releases(const Word* arguments) {
  return {.what = Effect::releases, .block = {arguments[kBlock], kIsHandle}};
}

// An array, or a variable of a module.
constexpr Reach kUnchecked{0, Reach::device};

inline Effect copy_of(std::uint64_t size, Reach to, Reach from) {
  to.extent = from.extent = size;
  return {.what = Effect::copies, .size = size, .to = to, .from = from};
}

template <Reach::Side kTo, Reach::Side kFrom, int kSource = 1, int kSize = 2>
Effect copies(const Word* arguments) {
  return copy_of(arguments[kSize], {arguments[0], kTo}, {arguments[kSource], kFrom});
}

inline Effect batch_of(std::size_t count, const Word* arguments, decltype(Effect::Batch::read) read) {
  if (count == 0) return {};
  Effect effect = read(arguments, 0);
  effect.batch = {count, arguments, read};
  return effect;
}

// Lists of destinations, sources and sizes, and then their length.
template <int kSources>
Effect copies_batch(const Word* arguments) {
  const bool is_whole = arguments[0] != 0 && arguments[kSources] != 0 && arguments[kSources + 1] != 0;
  return batch_of(is_whole ? arguments[kSources + 2] : 0, arguments, [](const Word* lists, std::size_t index) {
    const auto item = [=](int list) { return as<const Word>(lists[list])[index]; };
    return copy_of(item(kSources + 1), {item(0)}, {item(kSources)});
  });
}

struct Box {
  std::uint64_t width;
  std::uint64_t height;
  std::uint64_t depth = 1;

  [[nodiscard]] std::uint64_t bytes() const { return width * height * depth; }
  // From its first byte to its last.
  [[nodiscard]] std::uint64_t extent(std::uint64_t row_pitch, std::uint64_t slice_pitch = 0) const {
    return bytes() == 0 ? 0 : (depth - 1) * slice_pitch + (height - 1) * row_pitch + width;
  }
  // What it touches, when it lies at this corner of the memory at `start`.
  [[nodiscard]] Reach at(Reach start, std::array<std::uint64_t, 3> corner, std::uint64_t row_pitch,
                         std::uint64_t slice_pitch = 0) const {
    return {start.address, start.side, extent(row_pitch, slice_pitch),
            corner[2] * slice_pitch + corner[1] * row_pitch + corner[0]};
  }
};

// The sides are in elements, and 0 if there is no such side. The driver pads it, and shows that only in its totals.
inline Effect allocates_array(Word made, std::uint32_t element_bytes, const Box& sides, Word levels = 1) {
  Effect effect{.what = Effect::allocates,
                .block = {0, true},
                .element_bytes = static_cast<std::uint8_t>(element_bytes),
                .made = as<const Word>(made)};
  for (unsigned level = 0; level < std::clamp(static_cast<unsigned>(levels), 1U, 32U); ++level) {
    const auto side = [level](std::uint64_t whole) { return std::max<std::uint64_t>(whole >> level, 1); };
    effect.size += element_bytes * side(sides.width) * side(sides.height) * side(sides.depth);
  }
  return effect;
}

// 1 for an array that was not seen to be made.
inline std::uint64_t element_bytes_of(Word array) {
  return std::max<std::uint64_t>(recorded_block({array, true}).element_bytes, 1);
}

// HIP and CANN number the directions alike. An end without an address is an array or a variable.
inline Effect copy_of_kind(Word kind, Word to, Word from, std::uint64_t size) {
  const auto direction = static_cast<std::uint32_t>(kind);
  const auto reach_of = [direction](Word address, std::uint32_t bit) -> Reach {
    if (address == 0) return kUnchecked;
    return {address, direction > 3 ? Reach::either : (direction & bit) != 0 ? Reach::device : Reach::host};
  };
  return copy_of(size, reach_of(to, 1), reach_of(from, 2));
}

// The numbers are those of the destination, the source, the size and the kind.
constexpr int kNoAddress = -1;
template <int kTo, int kFrom, int kSize, int kKind>
Effect copies_by_kind(const Word* arguments) {
  const auto address = [arguments](int number) { return number == kNoAddress ? 0 : arguments[number]; };
  return copy_of_kind(arguments[kKind], address(kTo), address(kFrom), arguments[kSize]);
}

// The same, where each address is followed by its pitch, and the width by the height and the kind.
template <int kTo = 0, int kFrom = 2, int kWidth = 4>
Effect copies_rows(const Word* arguments) {
  const Box box{arguments[kWidth], arguments[kWidth + 1]};
  Effect effect = copies_by_kind<kTo, kFrom, kWidth, kWidth + 2>(arguments);
  effect.size = box.bytes();
  effect.to.extent = box.extent(arguments[kTo + 1]);
  effect.from.extent = box.extent(arguments[kFrom + 1]);
  return effect;
}

}  // namespace memtrace::runtime::devices
