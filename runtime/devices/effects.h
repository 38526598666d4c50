// The shapes that drivers' calls have in common, for the back ends' tables. The numbers are those of arguments.
#pragma once

#include "runtime/bind/rebind.h"
#include "runtime/record/device_effect.h"

namespace memtrace::runtime::devices {

template <typename T>
T* as(Word word) {
  return reinterpret_cast<T*>(word);
}

// Null if no library defines it.
template <typename Function>
void look_up(Function*& function, const char* name) {
  const LoadedModule module = first_to_define(name);
  function = module.name == nullptr ? nullptr : reinterpret_cast<Function*>(definition_in(module, name));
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
  effect.kind = on_host ? MemoryKind::pinned : MemoryKind::device;
  if (!on_host) effect.device = device;
  return effect;
}

// (address, size, offset, handle)
inline Effect maps(const Word* arguments) {
  return {.what = Effect::allocates,
          .tenure = Tenure::mapping,
          .block = {arguments[0]},
          .size = arguments[1],
          .owner = arguments[3]};
}

inline Effect unmaps(const Word* arguments) {
  return {.what = Effect::unmaps, .block = {arguments[0]}, .size = arguments[1]};
}

inline Effect registers(const Word* arguments) {
  return {.what = Effect::allocates,
          .kind = MemoryKind::pinned,
          .tenure = Tenure::registered,
          .block = {arguments[0]},
          .size = arguments[1]};
}

inline Effect imports(const Word* arguments) { return {.what = Effect::imports, .made = as<const Word>(arguments[0])}; }

template <bool kIsHandle = false, int kBlock = 0>
Effect releases(const Word* arguments) {
  return {.what = Effect::releases, .block = {arguments[kBlock], kIsHandle}};
}

inline Effect copy_of(std::uint64_t size, Reach to, Reach from) {
  to.extent = from.extent = size;
  return {.what = Effect::copies, .size = size, .to = to, .from = from};
}

template <Reach::Side kTo, Reach::Side kFrom, int kSource = 1, int kSize = 2>
Effect copies(const Word* arguments) {
  return copy_of(arguments[kSize], {arguments[0], kTo}, {arguments[kSource], kFrom});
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
};

// HIP and CANN number the directions alike.
inline Effect copy_of_kind(Word kind, Word to, Word from, std::uint64_t size) {
  const auto direction = static_cast<std::uint32_t>(kind);
  if (direction > 3) return copy_of(size, {to}, {from});
  return copy_of(size, {to, (direction & 1) != 0 ? Reach::device : Reach::host},
                 {from, (direction & 2) != 0 ? Reach::device : Reach::host});
}

// (to, pitch, from, pitch, width, height, kind)
inline Effect copies_rows(const Word* arguments) {
  const Box box{arguments[4], arguments[5]};
  Effect effect = copy_of_kind(arguments[6], arguments[0], arguments[2], box.bytes());
  effect.to.extent = box.extent(arguments[1]);
  effect.from.extent = box.extent(arguments[3]);
  return effect;
}

}  // namespace memtrace::runtime::devices
