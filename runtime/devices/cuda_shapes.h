// CUDA's structures, which HIP repeats. They are declared here since HIP is built with no header, and CUDA perhaps with
// an older one than it runs on. The stand-ins in tests/devices fill the vendors' own.
#pragma once

#include "runtime/devices/effects.h"

namespace memtrace::runtime::devices {

struct MemoryPlace {
  std::int32_t type;
  std::uint32_t id;

  [[nodiscard]] bool is_host() const { return type > 1; }
};

// The start of the properties of physical memory, and of a pool.
struct MemoryProperties {
  std::array<std::int32_t, 2> types;
  MemoryPlace place;
};

// (made, size, properties)
inline Effect creates_physical(const Word* arguments) {
  const auto* properties = as<const MemoryProperties>(arguments[2]);
  if (properties == nullptr) return {};
  return allocates_physical(arguments, properties->place.is_host(), properties->place.id);
}

// ---- Graphs. A node's memory counts from when it is added, until a node that frees it is.

struct AllocationNode {
  MemoryProperties pool;
  std::array<Word, 11> rest;
  std::uint64_t size;
  Word address;
};

inline Effect allocation_of(const AllocationNode& node) {
  Effect effect{.what = Effect::allocates, .size = node.size, .outlives_context = true, .made = &node.address};
  effect.place(node.pool.place.is_host(), node.pool.place.id);
  return effect;
}

inline Effect adds_allocation_node(const Word* arguments) {
  return arguments[4] == 0 ? Effect{} : allocation_of(*as<const AllocationNode>(arguments[4]));
}

// The memory is valid again at each launch, so it is not remembered as freed.
inline Effect adds_free_node(const Word* arguments) { return {.what = Effect::unmaps, .block = {arguments[4]}}; }

template <int kNode>
Effect adds_node(const Word* arguments) {
  struct Node {
    enum Type : std::int32_t { allocation = 10, release } type;
    std::array<std::int32_t, 3> reserved;
    union {
      AllocationNode allocated;
      Word released;
    };
  };
  const auto* node = as<const Node>(arguments[kNode]);
  if (node != nullptr && node->type == Node::allocation) return allocation_of(node->allocated);
  if (node != nullptr && node->type == Node::release) return {.what = Effect::unmaps, .block = {node->released}};
  return {};
}

// ---- Arrays

template <std::size_t kSides>
struct ArrayShape {
  std::array<std::uint64_t, kSides> sides;
  std::uint32_t format;
  std::uint32_t channels;
  std::uint32_t flags;  // only with three sides
};

// Memory is mapped into these later, from a handle that is counted.
constexpr std::uint32_t kSparseOrDeferred = 0x40 | 0x80;

// (made, shape, levels). Packed and compressed formats count a byte a channel.
template <std::size_t kSides, bool kHasLevels = false>
Effect creates_array(const Word* arguments) {
  const auto* shape = as<const ArrayShape<kSides>>(arguments[1]);
  if (shape == nullptr) return {};
  if (kSides == 3 && (shape->flags & kSparseOrDeferred) != 0) return imports<0, true>(arguments);
  const auto is = [shape](auto... formats) { return ((shape->format == formats) || ...); };
  const std::uint32_t channel = is(0x03U, 0x0aU, 0x20U) ? 4 : is(0x02U, 0x09U, 0x10U) ? 2 : 1;
  return allocates_array(arguments[0], channel * shape->channels,
                         {shape->sides[0], shape->sides[1], kSides == 3 ? shape->sides.back() : 0},
                         kHasLevels ? arguments[2] : 1);
}

// (array, offset, from, size)
template <Reach::Side kFrom>
Effect copies_to_array(const Word* arguments) {
  return copy_of(arguments[3], kUnchecked, {arguments[2], kFrom});
}

// (to, array, offset, size)
template <Reach::Side kTo>
Effect copies_from_array(const Word* arguments) {
  return copy_of(arguments[3], {arguments[0], kTo}, kUnchecked);
}

// (array, offset, array, offset, size)
inline Effect copies_between_arrays(const Word* arguments) { return copy_of(arguments[4], kUnchecked, kUnchecked); }

// ---- Copies of boxes

// The numbers that a driver gives them. Any other is unified memory.
struct MemoryTypes {
  std::uint32_t host, device, array;
};

struct FlatEnd {
  std::uint64_t x, y;
  std::uint32_t type;
  Word host, device, array;
  std::uint64_t pitch;
};

template <typename Number, std::size_t kHandles>
struct DeepEnd {
  Number x, y, z, level;
  std::uint32_t type;
  Word host, device;
  std::array<Word, kHandles> handles;
  Number pitch, height;
};

template <typename End, const MemoryTypes& kTypes>
Effect copies_box(const Word* arguments) {
  struct Copy {
    End from, to;
    decltype(End::pitch) width, height, depth;  // the last only with a DeepEnd
  };
  constexpr bool kIsDeep = !std::is_same_v<End, FlatEnd>;
  const auto* copy = as<const Copy>(arguments[0]);
  if (copy == nullptr) return {};
  const Box box{copy->width, copy->height, kIsDeep ? copy->depth : 1};
  const auto reach_of = [&box](const End& end) {
    if (end.type == kTypes.array) return kUnchecked;
    const Reach start = end.type == kTypes.host
                            ? Reach{end.host, Reach::host}
                            : Reach{end.device, end.type == kTypes.device ? Reach::device : Reach::either};
    if constexpr (kIsDeep) {
      return box.at(start, {end.x, end.y, end.z}, end.pitch, std::uint64_t{end.height} * end.pitch);
    } else {
      return box.at(start, {end.x, end.y}, end.pitch);
    }
  };
  return {.what = Effect::copies, .size = box.bytes(), .to = reach_of(copy->to), .from = reach_of(copy->from)};
}

// One of a list of copies. Its sizes are in elements, which are bytes unless one end is an array.
inline Effect copy_in(Word list, std::size_t index) {
  struct End {
    enum Type : std::int32_t { pointer = 1, array } type;
    Word start;
    std::uint64_t row, height, rest;  // 0 if they are the box's
  };
  struct Copy {
    End from, to;
    Box box;
    std::array<std::uint32_t, 2> flags;
  };
  if (list == 0) return {};
  const Copy& copy = as<const Copy>(list)[index];
  const End& typed = copy.to.type == End::array ? copy.to : copy.from;
  const std::uint64_t element = typed.type == End::array ? element_bytes_of(typed.start) : 1;
  const Box box{copy.box.width * element, copy.box.height, copy.box.depth};
  const auto reach_of = [&](const End& end) {
    if (end.type == End::array) return kUnchecked;
    const std::uint64_t pitch = end.row != 0 ? end.row * element : box.width;
    return box.at({end.start}, {}, pitch, pitch * (end.height != 0 ? end.height : box.height));
  };
  return {.what = Effect::copies, .size = box.bytes(), .to = reach_of(copy.to), .from = reach_of(copy.from)};
}

// (count, list)
inline Effect copies_boxes(const Word* arguments) {
  return batch_of(arguments[1] == 0 ? 0 : arguments[0], arguments,
                  [](const Word* given, std::size_t index) { return copy_in(given[1], index); });
}

}  // namespace memtrace::runtime::devices
