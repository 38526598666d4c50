// Level Zero, and so SYCL and OpenMP offload on Intel's devices. The hooks are on its loader, where a runtime that has
// the loader's static half linked in finds them too.
#include "runtime/layout/level_zero.h"

#include <cstdio>

#include "runtime/devices/drivers.h"
#include "runtime/devices/effects.h"
#include "runtime/devices/hooked.h"

namespace memtrace::runtime::devices {
namespace {

using layout::ze::Tag;

constexpr int kOutOfHostMemory = 0x7000'0002;
constexpr int kOutOfDeviceMemory = 0x7000'0003;
constexpr int kUnsupportedSize = 0x7800'0009;

struct MemoryModule {
  Tag tag{7};
  std::array<std::uint32_t, 3> facts{};
  std::int64_t size = 0;
  std::array<char, 256> name{};
};

struct PhysicalShape {
  Tag tag;
  std::uint32_t flags;
  std::uint64_t size;
};

struct ImageShape {
  Tag tag;
  std::array<std::uint32_t, 2> kinds;
  std::uint32_t layout;
  std::array<std::uint32_t, 5> channels;
  std::uint64_t width;
  std::uint32_t height, depth, layers, levels;
};

struct Region {
  std::uint32_t x, y, z, width, height, depth;

  [[nodiscard]] Box box(std::uint64_t element = 1) const {
    return {width * element, std::max(height, 1U), std::max(depth, 1U)};
  }
};

struct {
  int (*device_properties)(Word, layout::ze::DeviceProperties*);
  int (*memory_properties)(Word, std::uint32_t*, MemoryModule*);
} ze;

// An extension turns an allocation into a way to other memory: a descriptor's, a pitched block's or the host's.
bool wraps_other_memory(Word description) {
  constexpr std::array kExtensions{0x19U, 0x2001fU, 0x20037U};
  for (const Tag* tag = as<const Tag>(description); tag != nullptr; tag = tag->next) {
    if (std::ranges::count(kExtensions, tag->type) != 0) return true;
  }
  return false;
}

// (context, description). The device comes just before the place for the block.
template <MemoryKind kKind, int kMade, int kSize>
Effect allocates_described(const Word* arguments) {
  if (wraps_other_memory(arguments[1])) return imports<kMade>(arguments);
  Effect effect = allocates<kKind, kMade, kSize>(arguments);
  if (kKind != MemoryKind::pinned && arguments[kMade - 1] != 0) effect.device = arguments[kMade - 1];
  return effect;
}

// (context, device, shape, made)
Effect creates_physical_memory(const Word* arguments) {
  constexpr std::uint32_t kOnHost = 2;
  const auto* shape = as<const PhysicalShape>(arguments[2]);
  if (shape == nullptr || wraps_other_memory(arguments[2])) return imports<3, true>(arguments);
  return allocates_physical(std::array{arguments[3], shape->size}.data(), (shape->flags & kOnHost) != 0, arguments[1]);
}

// The same arguments. The layouts of video count two bytes a pixel.
Effect creates_image(const Word* arguments) {
  constexpr std::array<std::uint32_t, 15> kPixels{1, 2, 4, 2, 4, 4, 8, 8, 16, 4, 4, 2, 2, 2, 1};
  constexpr std::uint32_t kFirstOfThree = 43;  // channels, of 1, 2 and 4 bytes
  const auto* shape = as<const ImageShape>(arguments[2]);
  if (shape == nullptr || wraps_other_memory(arguments[2])) return imports<3, true>(arguments);
  const std::uint32_t pixel = shape->layout < kPixels.size()      ? kPixels[shape->layout]
                              : shape->layout - kFirstOfThree < 3 ? 3U << (shape->layout - kFirstOfThree)
                                                                  : 2;
  Effect effect = allocates_array(arguments[3], pixel, {shape->width, shape->height, shape->depth}, shape->levels);
  effect.size *= std::max(shape->layers, 1U);
  effect.device = arguments[1];
  return effect;
}

// (list, to, its region and two pitches, from, its region and two pitches)
Effect copies_region(const Word* arguments) {
  if (arguments[2] == 0 || arguments[6] == 0) return {};
  const auto reach_of = [](const Word* end) {
    const Region& region = *as<const Region>(end[1]);
    return region.box().at({end[0]}, {region.x, region.y, region.depth == 0 ? 0 : region.z},
                           static_cast<std::uint32_t>(end[2]), static_cast<std::uint32_t>(end[3]));
  };
  return {.what = Effect::copies,
          .size = as<const Region>(arguments[6])->box().bytes(),
          .to = reach_of(arguments + 1),
          .from = reach_of(arguments + 5)};
}

// With no region, it is the whole image.
std::uint64_t bytes_in(Word image, Word region) {
  return region == 0 ? recorded_block({image, true}).size
                     : as<const Region>(region)->box(element_bytes_of(image)).bytes();
}

// (list, to, from, region). Pitches only add to what it touches.
template <bool kToImage>
Effect copies_pixels(const Word* arguments) {
  return kToImage ? copy_of(bytes_in(arguments[1], arguments[3]), kUnchecked, {arguments[2]})
                  : copy_of(bytes_in(arguments[2], arguments[3]), {arguments[1]}, kUnchecked);
}

template <bool kHasRegions>
Effect copies_image(const Word* arguments) {
  return copy_of(bytes_in(arguments[2], kHasRegions ? arguments[4] : 0), kUnchecked, kUnchecked);
}

// (list, to)
template <int kSource>
Effect appends_copy(const Word* arguments) {
  return copy_of(arguments[kSource + 1], {arguments[1]}, {arguments[kSource]});
}

// Memory may be refused only now, long after it was allocated.
Effect makes_resident(const Word* arguments) {
  return {.what = Effect::needs_memory, .size = arguments[3], .device = arguments[1]};
}

constexpr auto kCalls = std::to_array<DriverCall>({
    {"zeMemAllocDevice", allocates_described<MemoryKind::device, 5, 2>},
    {"zeMemAllocShared", allocates_described<MemoryKind::managed, 6, 3>},
    {"zeMemAllocHost", allocates_described<MemoryKind::pinned, 4, 2>},
    {"zeContextMakeMemoryResident", makes_resident},
    {"zePhysicalMemCreate", creates_physical_memory},
    {"zeVirtualMemMap", maps<1>},
    {"zeVirtualMemUnmap", unmaps<1>},
    {"zePhysicalMemDestroy", releases<true, 1>},
    {"zeImageCreate", creates_image},
    {"zeImageViewCreateExp", imports<4, true>},
    {"zeImageViewCreateExt", imports<4, true>},
    {"zeImageDestroy", releases<true>},
    {"zeMemOpenIpcHandle", imports<machine::after_large_argument(4)>},
    {"zeMemFree", releases<false, 1>},
    {"zeMemFreeExt", releases<false, 2>},
    {"zeCommandListAppendMemoryCopy", appends_copy<2>},
    {"zeCommandListAppendMemoryCopyWithParameters", appends_copy<2>},
    {"zeCommandListAppendMemoryCopyFromContext", appends_copy<3>},
    {"zeCommandListAppendMemoryCopyRegion", copies_region},
    {"zeCommandListAppendImageCopy", copies_image<false>},
    {"zeCommandListAppendImageCopyRegion", copies_image<true>},
    {"zeCommandListAppendImageCopyFromMemory", copies_pixels<true>},
    {"zeCommandListAppendImageCopyFromMemoryExt", copies_pixels<true>},
    {"zeCommandListAppendImageCopyToMemory", copies_pixels<false>},
    {"zeCommandListAppendImageCopyToMemoryExt", copies_pixels<false>},
    {"zeDeviceSynchronize", waits},
    {"zeCommandQueueSynchronize", waits},
    {"zeCommandListHostSynchronize", waits},
    {"zeEventHostSynchronize", waits},
    {"zeFenceHostSynchronize", waits},
});

void describe(Word handle, layout::Device& device) {
  layout::ze::DeviceProperties properties;
  ze.device_properties(handle, &properties);
  std::snprintf(device.id.data(), device.id.size(), "%s", layout::text_of(properties.uuid).data());
  std::snprintf(device.name.data(), device.name.size(), "%.79s", properties.name.data());
  std::array<MemoryModule, 4> modules;
  if (std::uint32_t count = modules.size(); ze.memory_properties(handle, &count, modules.data()) != 0) return;
  for (const MemoryModule& module : modules) device.total += module.size;
}

constexpr Backend kLevelZero{
    .driver = layout::Driver::level_zero,
    .is_out_of_memory =
        [](int status, const Effect& effect) {
          return status == kOutOfDeviceMemory || (effect.what == Effect::allocates && effect.size != 0 &&
                                                  (status == kOutOfHostMemory || status == kUnsupportedSize));
        },
    .describe = describe,
};

}  // namespace

void bind_level_zero() {
  look_up(ze.device_properties, "zeDeviceGetProperties");
  look_up(ze.memory_properties, "zeDeviceGetMemoryProperties");
  if (ze.device_properties != nullptr && ze.memory_properties != nullptr) Hooked<kLevelZero, kCalls>::bind();
}

void unbind_level_zero() { Hooked<kLevelZero, kCalls>::unbind(); }

}  // namespace memtrace::runtime::devices
