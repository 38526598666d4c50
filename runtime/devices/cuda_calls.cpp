#include "runtime/devices/cuda_calls.h"

#include <cuda.h>

#include <cstdio>

#include "runtime/devices/effects.h"

namespace memtrace::runtime::devices {
namespace {

struct {
  CUresult (*current_device)(CUdevice*);
  decltype(&cuDeviceGetPCIBusId) get_bus_id;
  decltype(&cuDeviceGetName) get_name;
  decltype(&cuDeviceTotalMem_v2) total_memory;
  decltype(&cuMemGetInfo_v2) memory_info;
  decltype(&cuPointerGetAttributes) pointer_attributes;
} cu;

// 0 for an address that the driver does not know.
template <typename Value>
Value attribute_of(Word address, CUpointer_attribute attribute) {
  Value value{};
  void* place = &value;
  if (cu.pointer_attributes != nullptr) cu.pointer_attributes(1, &attribute, &place, address);
  return value;
}

Reach::Side side_of(Word address) {
  return attribute_of<unsigned>(address, CU_POINTER_ATTRIBUTE_MEMORY_TYPE) == CU_MEMORYTYPE_DEVICE ? Reach::device
                                                                                                   : Reach::host;
}

// The pool, not the context, says where its memory lies.
Effect allocates_in_stream(const Word* arguments) {
  Effect effect = allocates_from_pool(arguments);
  effect.settle = [](Effect& done, const Word*) {
    const auto type = attribute_of<unsigned>(done.block.value, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
    if (type == CU_MEMORYTYPE_HOST) done.kind = MemoryKind::pinned;
    if (type == CU_MEMORYTYPE_DEVICE)
      done.device = attribute_of<int>(done.block.value, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
  };
  return effect;
}

Effect creates_physical(const Word* arguments) {
  const auto* properties = as<const CUmemAllocationProp>(arguments[2]);
  if (properties == nullptr) return {};
  return allocates_physical(arguments, properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE,
                            properties->location.id);
}

Effect adds_allocation_node(const Word* arguments) {
  const auto* node = as<const CUDA_MEM_ALLOC_NODE_PARAMS>(arguments[4]);
  if (node == nullptr) return {};
  return {.what = Effect::allocates,
          .size = node->bytesize,
          .outlives_context = true,
          .device = node->poolProps.location.id,
          .made = reinterpret_cast<const Word*>(&node->dptr)};
}

// The driver pads an array, and shows that only in its totals. Packed and compressed formats count a byte a channel.
template <typename Descriptor, bool kHasLevels = false>
Effect creates_array(const Word* arguments) {
  const auto* shape = as<const Descriptor>(arguments[1]);
  if (shape == nullptr) return {};
  const auto is = [shape](auto... formats) { return ((shape->Format == formats) || ...); };
  const std::uint64_t channel = is(CU_AD_FORMAT_UNSIGNED_INT32, CU_AD_FORMAT_SIGNED_INT32, CU_AD_FORMAT_FLOAT)  ? 4
                                : is(CU_AD_FORMAT_UNSIGNED_INT16, CU_AD_FORMAT_SIGNED_INT16, CU_AD_FORMAT_HALF) ? 2
                                                                                                                : 1;
  std::array<std::uint64_t, 3> sides{shape->Width, shape->Height, 0};
  if constexpr (requires { shape->Depth; }) {
    sides[2] = shape->Depth;
    if ((shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) return {};
  }
  Effect effect{.what = Effect::allocates, .block = {0, true}, .made = as<const Word>(arguments[0])};
  for (unsigned level = 0; level < (kHasLevels ? std::clamp(static_cast<unsigned>(arguments[2]), 1U, 32U) : 1);
       ++level) {
    std::uint64_t bytes = channel * shape->NumChannels;
    for (const std::uint64_t side : sides) bytes *= std::max<std::uint64_t>(side >> level, 1);
    effect.size += bytes;
  }
  return effect;
}

Effect retains(const Word* arguments) {
  return {.what = Effect::retains, .block = {0, true}, .made = as<const Word>(arguments[0])};
}

template <int kDevice>
Effect makes_context(const Word* arguments) {
  return {.what = Effect::needs_memory, .device = static_cast<CUdevice>(arguments[kDevice])};
}

Reach reach_of(CUmemorytype type, const void* host, CUdeviceptr device, std::uint64_t offset, std::uint64_t extent) {
  if (type == CU_MEMORYTYPE_ARRAY) return {0, Reach::device};
  if (type == CU_MEMORYTYPE_HOST) return {reinterpret_cast<Word>(host), Reach::host, extent, offset};
  return {device, type == CU_MEMORYTYPE_DEVICE ? Reach::device : Reach::either, extent, offset};
}

template <typename Copy>
Effect copies_box(const Word* arguments) {
  const auto* copy = as<const Copy>(arguments[0]);
  if (copy == nullptr) return {};
  Box box{copy->WidthInBytes, copy->Height};
  std::array<std::uint64_t, 2> offsets{copy->dstY * copy->dstPitch + copy->dstXInBytes,
                                       copy->srcY * copy->srcPitch + copy->srcXInBytes};
  std::array<std::uint64_t, 2> slices{};
  if constexpr (requires { copy->Depth; }) {
    box.depth = copy->Depth;
    slices = {copy->dstHeight * copy->dstPitch, copy->srcHeight * copy->srcPitch};
    offsets = {offsets[0] + copy->dstZ * slices[0], offsets[1] + copy->srcZ * slices[1]};
  }
  return {.what = Effect::copies,
          .size = box.bytes(),
          .to = reach_of(copy->dstMemoryType, copy->dstHost, copy->dstDevice, offsets[0],
                         box.extent(copy->dstPitch, slices[0])),
          .from = reach_of(copy->srcMemoryType, copy->srcHost, copy->srcDevice, offsets[1],
                           box.extent(copy->srcPitch, slices[1]))};
}

Effect copies_to_array(const Word* arguments) {
  return copy_of(arguments[3], {0, Reach::device}, {arguments[2], Reach::host});
}
Effect copies_from_array(const Word* arguments) {
  return copy_of(arguments[3], {arguments[0], Reach::host}, {0, Reach::device});
}

constexpr auto kCalls = std::to_array<DriverCall>({
    {"cuDevicePrimaryCtxRetain", makes_context<1>},
    {"cuCtxCreate_v2", needs_memory},
    {"cuCtxCreate_v3", needs_memory},
    {"cuCtxCreate_v4", needs_memory},
    {"cuMemAlloc_v2", allocates<MemoryKind::device>},
    {"cuMemAllocPitch_v2", allocates_rows},
    {"cuMemAllocManaged", allocates<MemoryKind::managed>},
    {"cuMemAllocAsync", allocates_in_stream},
    {"cuMemAllocFromPoolAsync", allocates_in_stream},
    {"cuMemCreate", creates_physical},
    {"cuMemMap", maps},
    {"cuMemUnmap", unmaps},
    {"cuMemRetainAllocationHandle", retains},
    {"cuMemRelease", releases<true>},
    {"cuArrayCreate_v2", creates_array<CUDA_ARRAY_DESCRIPTOR>},
    {"cuArray3DCreate_v2", creates_array<CUDA_ARRAY3D_DESCRIPTOR>},
    {"cuMipmappedArrayCreate", creates_array<CUDA_ARRAY3D_DESCRIPTOR, true>},
    {"cuArrayDestroy", releases<true>},
    {"cuMipmappedArrayDestroy", releases<true>},
    {"cuGraphAddMemAllocNode", adds_allocation_node},
    {"cuGraphAddMemFreeNode",
     [](const Word* arguments) { return Effect{.what = Effect::unmaps, .block = {arguments[4]}}; }},
    {"cuMemHostAlloc", allocates<MemoryKind::pinned>},
    {"cuMemAllocHost_v2", allocates<MemoryKind::pinned>},
    {"cuMemHostRegister_v2", registers},
    {"cuIpcOpenMemHandle_v2", imports},
    {"cuGraphicsResourceGetMappedPointer_v2", imports},
    {"cuExternalMemoryGetMappedBuffer", imports},
    {"cuMemFree_v2", releases<>},
    {"cuMemFreeAsync", releases<>},
    {"cuMemFreeHost", releases<>},
    {"cuMemHostUnregister", releases<>},
    {"cuMemcpy", copies<Reach::either, Reach::either>},
    {"cuMemcpyAsync", copies<Reach::either, Reach::either>},
    {"cuMemcpyHtoD_v2", copies<Reach::device, Reach::host>},
    {"cuMemcpyHtoDAsync_v2", copies<Reach::device, Reach::host>},
    {"cuMemcpyDtoH_v2", copies<Reach::host, Reach::device>},
    {"cuMemcpyDtoHAsync_v2", copies<Reach::host, Reach::device>},
    {"cuMemcpyDtoD_v2", copies<Reach::device, Reach::device>},
    {"cuMemcpyDtoDAsync_v2", copies<Reach::device, Reach::device>},
    {"cuMemcpyPeer", copies<Reach::device, Reach::device, 2, 4>},
    {"cuMemcpyPeerAsync", copies<Reach::device, Reach::device, 2, 4>},
    {"cuMemcpyHtoA_v2", copies_to_array},
    {"cuMemcpyHtoAAsync_v2", copies_to_array},
    {"cuMemcpyAtoH_v2", copies_from_array},
    {"cuMemcpyAtoHAsync_v2", copies_from_array},
    {"cuMemcpy2D_v2", copies_box<CUDA_MEMCPY2D>},
    {"cuMemcpy2DUnaligned_v2", copies_box<CUDA_MEMCPY2D>},
    {"cuMemcpy2DAsync_v2", copies_box<CUDA_MEMCPY2D>},
    {"cuMemcpy3D_v2", copies_box<CUDA_MEMCPY3D>},
    {"cuMemcpy3DAsync_v2", copies_box<CUDA_MEMCPY3D>},
    {"cuMemcpy3DPeer", copies_box<CUDA_MEMCPY3D_PEER>},
    {"cuMemcpy3DPeerAsync", copies_box<CUDA_MEMCPY3D_PEER>},
    {"cuCtxSynchronize", waits},
    {"cuCtxSynchronize_v2", waits},
    {"cuStreamSynchronize", waits},
    {"cuEventSynchronize", waits},
});

constexpr Backend kCuda{
    .driver = layout::Driver::cuda,
    .is_out_of_memory = [](int status, const Effect&) { return status == CUDA_ERROR_OUT_OF_MEMORY; },
    .current_device =
        [](const Effect&) {
          CUdevice device = 0;
          return cu.current_device != nullptr && cu.current_device(&device) == 0 ? std::optional<Word>(device)
                                                                                 : std::nullopt;
        },
    .describe =
        [](Word number, layout::Device& device) {
          const auto ordinal = static_cast<CUdevice>(number);
          if (cu.get_bus_id == nullptr || cu.get_bus_id(device.id.data(), device.id.size() - 1, ordinal) != 0)
            std::snprintf(device.id.data(), device.id.size(), "cuda%d", ordinal);
          if (cu.get_name != nullptr) cu.get_name(device.name.data(), device.name.size() - 1, ordinal);
          if (std::size_t total = 0; cu.total_memory != nullptr && cu.total_memory(&total, ordinal) == 0)
            device.total = static_cast<std::int64_t>(total);
        },
    .read_memory = [](std::size_t& free,
                      std::size_t& total) { return cu.memory_info != nullptr && cu.memory_info(&free, &total) == 0; },
    .holds =
        [](Word address, std::uint64_t size) {
          const auto start = attribute_of<Word>(address, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR);
          return start != 0 && size <= start + attribute_of<Word>(address, CU_POINTER_ATTRIBUTE_RANGE_SIZE) - address;
        },
    .side_of = side_of,
};

}  // namespace

std::span<const DriverCall> cuda_calls() { return kCalls; }

const Backend& cuda_backend() { return kCuda; }

void look_up_cuda_functions() {
  look_up(cu.current_device, "cuCtxGetDevice");
  look_up(cu.get_bus_id, "cuDeviceGetPCIBusId");
  look_up(cu.get_name, "cuDeviceGetName");
  look_up(cu.total_memory, "cuDeviceTotalMem_v2");
  look_up(cu.memory_info, "cuMemGetInfo_v2");
  look_up(cu.pointer_attributes, "cuPointerGetAttributes");
}

}  // namespace memtrace::runtime::devices
