// HIP, with no header, so that one build serves each version. The stand-in in tests/devices is built against AMD's.
// Before ROCm 7 each call replaces the thread's last error, even with success. From 7 on, each failure does.
#include <cstdio>

#include "runtime/devices/cuda_shapes.h"
#include "runtime/devices/drivers.h"
#include "runtime/devices/hooked.h"

namespace memtrace::runtime::devices {
namespace {

constexpr int kOutOfMemory = 2;

struct {
  int (*get_device)(int*);
  int (*get_bus_id)(char*, int, int);
  int (*get_name)(char*, int, int);
  int (*total_memory)(std::size_t*, int);
  int (*memory_info)(std::size_t*, std::size_t*);
  int (*address_range)(Word*, std::size_t*, Word);
  int (*set_device)(int);
  bool is_before_6;  // which changed several structures
} hip;

std::optional<Word> current_device(const Effect& /*effect*/) {
  int device = 0;
  return hip.get_device != nullptr && hip.get_device(&device) == 0 ? std::optional<Word>(device) : std::nullopt;
}

// A device's reset frees what was allocated on it.
template <Effect (*kRead)(const Word*)>
Effect on_this_device(const Word* arguments) {
  Effect effect = kRead(arguments);
  effect.device = current_device(effect);
  effect.owner = effect.device.value_or(0) + 1;
  return effect;
}

Effect resets(const Word* /*arguments*/) { return {.what = Effect::resets}; }

// Before ROCm 6 it is always the device's, and its properties have had two layouts.
Effect creates_handle(const Word* arguments) {
  if (!hip.is_before_6) return creates_physical(arguments);
  return allocates_physical(arguments, false, current_device({}).value_or(0));
}

struct Pitched {
  Word start;
  std::uint64_t pitch, width, height;
};

const Box& extent_in(const Word* arguments, int position) {
  return *static_cast<const Box*>(machine::large_argument(arguments, position));
}

// (made, extent)
Effect allocates_box(const Word* arguments) {
  return {.what = Effect::allocates,
          .size = extent_in(arguments, 1).bytes(),
          .made = as<const Word>(arguments[0]),
          .settle = [](Effect& done, const Word* given) {
            const Box& box = extent_in(given, 1);
            done.size = as<const Pitched>(given[0])->pitch * box.height * box.depth;
          }};
}

// (made, the bits of each channel)
Effect array_of(const Word* arguments, const Box& sides, Word levels = 1) {
  if (arguments[1] == 0) return {};
  const auto& [x, y, z, w] = *as<const std::array<std::uint32_t, 4>>(arguments[1]);
  return allocates_array(arguments[0], (x + y + z + w) / 8, sides, levels);
}

Effect allocates_2d_array(const Word* arguments) { return array_of(arguments, {arguments[2], arguments[3]}); }

template <bool kHasLevels>
Effect allocates_3d_array(const Word* arguments) {
  return array_of(arguments, extent_in(arguments, 2), kHasLevels ? arguments[machine::after_large_argument(3)] : 1);
}

struct PitchedEnd {
  Word array;
  std::array<std::uint64_t, 3> corner;
  Pitched memory;
};

// Its width is in elements, if one end is an array.
Effect copy_between(const PitchedEnd& to, const PitchedEnd& from, Box box, Word kind) {
  if (to.array != 0 || from.array != 0) box.width *= element_bytes_of(to.array != 0 ? to.array : from.array);
  const auto start_of = [](const PitchedEnd& end) { return end.array != 0 ? 0 : end.memory.start; };
  Effect effect = copy_of_kind(kind, start_of(to), start_of(from), box.bytes());
  effect.to = box.at(effect.to, to.corner, to.memory.pitch, to.memory.pitch * to.memory.height);
  effect.from = box.at(effect.from, from.corner, from.memory.pitch, from.memory.pitch * from.memory.height);
  return effect;
}

Effect copies_pitched(const Word* arguments) {
  struct Copy {
    PitchedEnd from, to;
    Box box;
    std::uint32_t kind;
  };
  const auto* copy = as<const Copy>(arguments[0]);
  return copy == nullptr ? Effect{} : copy_between(copy->to, copy->from, copy->box, copy->kind);
}

Effect copies_pitched_to_peer(const Word* arguments) {
  constexpr Word kDeviceToDevice = 3;
  struct Copy {
    PitchedEnd from;
    std::int32_t from_device;
    PitchedEnd to;
    std::int32_t to_device;
    Box box;
  };
  const auto* copy = as<const Copy>(arguments[0]);
  return copy == nullptr ? Effect{} : copy_between(copy->to, copy->from, copy->box, kDeviceToDevice);
}

constexpr MemoryTypes kOldTypes{0, 1, 2};
constexpr MemoryTypes kTypes{1, 2, 10};

template <typename OldEnd, typename End>
Effect copies_typed(const Word* arguments) {
  return hip.is_before_6 ? copies_box<OldEnd, kOldTypes>(arguments) : copies_box<End, kTypes>(arguments);
}

constexpr auto copies_2d = copies_typed<FlatEnd, FlatEnd>;
constexpr auto copies_3d = copies_typed<DeepEnd<std::uint32_t, 1>, DeepEnd<std::uint64_t, 1>>;
constexpr auto copies_bytes = copies_by_kind<0, 1, 2, 3>;
constexpr auto copies_to_symbol = copies_by_kind<kNoAddress, 1, 2, 4>;
constexpr auto copies_from_symbol = copies_by_kind<0, kNoAddress, 2, 4>;
constexpr auto copies_rows_to_array = copies_rows<kNoAddress, 3, 5>;
constexpr auto copies_rows_from_array = copies_rows<0, kNoAddress, 5>;

// A program that is built for a default stream in each thread calls those that end in _spt.
constexpr auto kCalls = std::to_array<DriverCall>({
    {"hipMalloc", on_this_device<allocates<MemoryKind::device>>},
    {"hipExtMallocWithFlags", on_this_device<allocates<MemoryKind::device>>},
    {"hipMallocPitch", on_this_device<allocates_rows>},
    {"hipMemAllocPitch", on_this_device<allocates_rows>},
    {"hipMalloc3D", on_this_device<allocates_box>},
    {"hipMallocManaged", on_this_device<allocates<MemoryKind::managed>>},
    {"hipMallocAsync", allocates_from_pool},
    {"hipMallocFromPoolAsync", allocates_from_pool},
    {"hipMemCreate", creates_handle},
    {"hipMemMap", maps<>},
    {"hipMemUnmap", unmaps<>},
    {"hipMemRetainAllocationHandle", retains<>},
    {"hipMemRelease", releases<true>},
    {"hipMallocArray", on_this_device<allocates_2d_array>},
    {"hipMalloc3DArray", on_this_device<allocates_3d_array<false>>},
    {"hipMallocMipmappedArray", on_this_device<allocates_3d_array<true>>},
    {"hipArrayCreate", on_this_device<creates_array<2>>},
    {"hipArray3DCreate", on_this_device<creates_array<3>>},
    {"hipMipmappedArrayCreate", on_this_device<creates_array<3, true>>},
    {"hipFreeArray", releases<true>},
    {"hipFreeMipmappedArray", releases<true>},
    {"hipArrayDestroy", releases<true>},
    {"hipMipmappedArrayDestroy", releases<true>},
    {"hipGraphAddMemAllocNode", adds_allocation_node},
    {"hipGraphAddMemFreeNode", adds_free_node},
    {"hipDrvGraphAddMemFreeNode", adds_free_node},
    {"hipGraphAddNode", adds_node<4>},
    {"hipHostMalloc", allocates<MemoryKind::pinned>},
    {"hipHostAlloc", allocates<MemoryKind::pinned>},
    {"hipMallocHost", allocates<MemoryKind::pinned>},
    {"hipMemAllocHost", allocates<MemoryKind::pinned>},
    {"hipHostRegister", registers},
    {"hipIpcOpenMemHandle", imports<>},
    {"hipMemPoolImportPointer", imports<>},
    {"hipMemImportFromShareableHandle", imports<0, true>},
    {"hipExternalMemoryGetMappedBuffer", imports<>},
    {"hipGraphicsResourceGetMappedPointer", imports<>},
    {"hipFree", releases<>},
    {"hipFreeAsync", releases<>},
    {"hipFreeHost", releases<>},
    {"hipHostFree", releases<>},
    {"hipHostUnregister", releases<>},
    {"hipDeviceReset", on_this_device<resets>},
    {"hipMemcpy", copies_bytes},
    {"hipMemcpy_spt", copies_bytes},
    {"hipMemcpyAsync", copies_bytes},
    {"hipMemcpyAsync_spt", copies_bytes},
    {"hipMemcpyWithStream", copies_bytes},
    {"hipMemcpyHtoD", copies<Reach::device, Reach::host>},
    {"hipMemcpyHtoDAsync", copies<Reach::device, Reach::host>},
    {"hipMemcpyDtoH", copies<Reach::host, Reach::device>},
    {"hipMemcpyDtoHAsync", copies<Reach::host, Reach::device>},
    {"hipMemcpyDtoD", copies<Reach::device, Reach::device>},
    {"hipMemcpyDtoDAsync", copies<Reach::device, Reach::device>},
    {"hipMemcpyPeer", copies<Reach::device, Reach::device, 2, 4>},
    {"hipMemcpyPeerAsync", copies<Reach::device, Reach::device, 2, 4>},
    {"hipMemcpyToSymbol", copies_to_symbol},
    {"hipMemcpyToSymbol_spt", copies_to_symbol},
    {"hipMemcpyToSymbolAsync", copies_to_symbol},
    {"hipMemcpyToSymbolAsync_spt", copies_to_symbol},
    {"hipMemcpyFromSymbol", copies_from_symbol},
    {"hipMemcpyFromSymbol_spt", copies_from_symbol},
    {"hipMemcpyFromSymbolAsync", copies_from_symbol},
    {"hipMemcpyFromSymbolAsync_spt", copies_from_symbol},
    {"hipMemcpyHtoA", copies_to_array<Reach::host>},
    {"hipMemcpyHtoAAsync", copies_to_array<Reach::host>},
    {"hipMemcpyDtoA", copies_to_array<Reach::device>},
    {"hipMemcpyAtoH", copies_from_array<Reach::host>},
    {"hipMemcpyAtoHAsync", copies_from_array<Reach::host>},
    {"hipMemcpyAtoD", copies_from_array<Reach::device>},
    {"hipMemcpyAtoA", copies_between_arrays},
    {"hipMemcpyToArray", copies_by_kind<kNoAddress, 3, 4, 5>},
    {"hipMemcpyFromArray", copies_by_kind<0, kNoAddress, 4, 5>},
    {"hipMemcpyFromArray_spt", copies_by_kind<0, kNoAddress, 4, 5>},
    {"hipMemcpy2D", copies_rows<>},
    {"hipMemcpy2D_spt", copies_rows<>},
    {"hipMemcpy2DAsync", copies_rows<>},
    {"hipMemcpy2DAsync_spt", copies_rows<>},
    {"hipMemcpy2DToArray", copies_rows_to_array},
    {"hipMemcpy2DToArray_spt", copies_rows_to_array},
    {"hipMemcpy2DToArrayAsync", copies_rows_to_array},
    {"hipMemcpy2DToArrayAsync_spt", copies_rows_to_array},
    {"hipMemcpy2DFromArray", copies_rows_from_array},
    {"hipMemcpy2DFromArray_spt", copies_rows_from_array},
    {"hipMemcpy2DFromArrayAsync", copies_rows_from_array},
    {"hipMemcpy2DFromArrayAsync_spt", copies_rows_from_array},
    {"hipMemcpy2DArrayToArray", copies_rows<kNoAddress, kNoAddress, 6>},
    {"hipMemcpyParam2D", copies_2d},
    {"hipMemcpyParam2DAsync", copies_2d},
    {"hipDrvMemcpy2DUnaligned", copies_2d},
    {"hipDrvMemcpy3D", copies_3d},
    {"hipDrvMemcpy3DAsync", copies_3d},
    {"hipMemcpy3D", copies_pitched},
    {"hipMemcpy3D_spt", copies_pitched},
    {"hipMemcpy3DAsync", copies_pitched},
    {"hipMemcpy3DAsync_spt", copies_pitched},
    {"hipMemcpy3DPeer", copies_pitched_to_peer},
    {"hipMemcpy3DPeerAsync", copies_pitched_to_peer},
    {"hipMemcpyBatchAsync", copies_batch<1>},
    {"hipMemcpy3DBatchAsync", copies_boxes},
    {"hipDeviceSynchronize", waits},
    {"hipStreamSynchronize", waits},
    {"hipStreamSynchronize_spt", waits},
    {"hipEventSynchronize", waits},
});

constexpr Backend kHip{
    .driver = layout::Driver::hip,
    .is_out_of_memory = [](int status, const Effect&) { return status == kOutOfMemory; },
    .current_device = current_device,
    .describe =
        [](Word number, layout::Device& device) {
          const auto ordinal = static_cast<int>(number);
          if (hip.get_bus_id == nullptr || hip.get_bus_id(device.id.data(), device.id.size() - 1, ordinal) != 0)
            std::snprintf(device.id.data(), device.id.size(), "hip%d", ordinal);
          if (hip.get_name != nullptr) hip.get_name(device.name.data(), device.name.size() - 1, ordinal);
          if (std::size_t total = 0; hip.total_memory != nullptr && hip.total_memory(&total, ordinal) == 0)
            device.total = static_cast<std::int64_t>(total);
        },
    .read_memory = [](std::size_t& free,
                      std::size_t& total) { return hip.memory_info != nullptr && hip.memory_info(&free, &total) == 0; },
    .holds =
        [](Word address, std::uint64_t size) {
          Word start = 0;
          std::size_t whole = 0;
          return hip.address_range != nullptr && hip.address_range(&start, &whole, address) == 0 &&
                 size <= start + whole - address;
        },
    .current_context = [] { return current_device({}); },
    .enter_context =
        [](Word device) { return hip.set_device != nullptr && hip.set_device(static_cast<int>(device)) == 0; },
};

}  // namespace

void bind_hip() {
  look_up(hip.get_device, "hipGetDevice");
  look_up(hip.get_bus_id, "hipDeviceGetPCIBusId");
  look_up(hip.get_name, "hipDeviceGetName");
  look_up(hip.total_memory, "hipDeviceTotalMem");
  look_up(hip.memory_info, "hipMemGetInfo");
  look_up(hip.address_range, "hipMemGetAddressRange");
  look_up(hip.set_device, "hipSetDevice");
  hip.is_before_6 = first_to_define("hipGetDevicePropertiesR0600").name == nullptr;
  Hooked<kHip, kCalls>::bind();
  bind_hsa();
}

void unbind_hip() {
  Hooked<kHip, kCalls>::unbind();
  unbind_hsa();
}

}  // namespace memtrace::runtime::devices
