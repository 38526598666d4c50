#include "runtime/devices/cuda_calls.h"

#include <cuda.h>

#include <cstdio>
#include <cstring>

#include "runtime/devices/cuda_shapes.h"
#include "runtime/layout/uuid.h"

namespace memtrace::runtime::devices {
namespace {

struct {
  CUresult (*current_device)(CUdevice*);
  decltype(&cuDeviceGetPCIBusId) get_bus_id;
  CUresult (*get_uuid)(layout::Uuid*, CUdevice);
  decltype(&cuDeviceGetName) get_name;
  decltype(&cuDeviceTotalMem_v2) total_memory;
  decltype(&cuMemGetInfo_v2) memory_info;
  decltype(&cuPointerGetAttributes) pointer_attributes;
} cu;

// 0 for an address that the driver does not know. Unlike cuPointerGetAttribute, it does not fail then.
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
    if (attribute_of<unsigned>(done.block.value, CU_POINTER_ATTRIBUTE_IS_MANAGED) != 0) done.kind = MemoryKind::managed;
    if (type == CU_MEMORYTYPE_DEVICE)
      done.device = attribute_of<int>(done.block.value, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
  };
  return effect;
}

template <int kDevice>
Effect makes_context(const Word* arguments) {
  return {.what = Effect::needs_memory, .device = static_cast<CUdevice>(arguments[kDevice])};
}

constexpr MemoryTypes kTypes{CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_ARRAY};
constexpr auto copies_2d = copies_box<FlatEnd, kTypes>;
constexpr auto copies_3d = copies_box<DeepEnd<std::uint64_t, 2>, kTypes>;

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
    {"cuMemMap", maps<>},
    {"cuMemUnmap", unmaps<>},
    {"cuMemRetainAllocationHandle", retains<>},
    {"cuMemRelease", releases<true>},
    {"cuArrayCreate_v2", creates_array<2>},
    {"cuArray3DCreate_v2", creates_array<3>},
    {"cuMipmappedArrayCreate", creates_array<3, true>},
    {"cuArrayDestroy", releases<true>},
    {"cuMipmappedArrayDestroy", releases<true>},
    {"cuGraphAddMemAllocNode", adds_allocation_node},
    {"cuGraphAddMemFreeNode", adds_free_node},
    {"cuGraphAddNode", adds_node<4>},
    {"cuGraphAddNode_v2", adds_node<5>},
    {"cuMemHostAlloc", allocates<MemoryKind::pinned>},
    {"cuMemAllocHost_v2", allocates<MemoryKind::pinned>},
    {"cuMemHostRegister_v2", registers},
    {"cuMemPoolImportPointer", imports<>},
    {"cuMemImportFromShareableHandle", imports<0, true>},
    {"cuIpcOpenMemHandle", imports<>},
    {"cuIpcOpenMemHandle_v2", imports<>},
    {"cuGraphicsResourceGetMappedPointer_v2", imports<>},
    {"cuExternalMemoryGetMappedBuffer", imports<>},
    {"cuMemFree_v2", releases<>},
    {"cuMemFreeAsync", releases<>},
    {"cuMemFreeHost", releases<>},
    {"cuMemHostUnregister", releases<>},
    {"cuMemcpy", copies<Reach::either, Reach::either>},
    {"cuMemcpyAsync", copies<Reach::either, Reach::either>},
    {"cuMemcpyWithAttributesAsync", copies<Reach::either, Reach::either>},
    {"cuMemcpyHtoD_v2", copies<Reach::device, Reach::host>},
    {"cuMemcpyHtoDAsync_v2", copies<Reach::device, Reach::host>},
    {"cuMemcpyDtoH_v2", copies<Reach::host, Reach::device>},
    {"cuMemcpyDtoHAsync_v2", copies<Reach::host, Reach::device>},
    {"cuMemcpyDtoD_v2", copies<Reach::device, Reach::device>},
    {"cuMemcpyDtoDAsync_v2", copies<Reach::device, Reach::device>},
    {"cuMemcpyPeer", copies<Reach::device, Reach::device, 2, 4>},
    {"cuMemcpyPeerAsync", copies<Reach::device, Reach::device, 2, 4>},
    {"cuMemcpyHtoA_v2", copies_to_array<Reach::host>},
    {"cuMemcpyHtoAAsync_v2", copies_to_array<Reach::host>},
    {"cuMemcpyAtoH_v2", copies_from_array<Reach::host>},
    {"cuMemcpyAtoHAsync_v2", copies_from_array<Reach::host>},
    {"cuMemcpyDtoA_v2", copies_to_array<Reach::device>},
    {"cuMemcpyAtoD_v2", copies_from_array<Reach::device>},
    {"cuMemcpyAtoA_v2", copies_between_arrays},
    {"cuMemcpyBatchAsync", copies_batch<1>},
    {"cuMemcpyBatchAsync_v2", copies_batch<1>},
    {"cuMemcpy3DBatchAsync", copies_boxes},
    {"cuMemcpy3DBatchAsync_v2", copies_boxes},
    {"cuMemcpy3DWithAttributesAsync", [](const Word* arguments) { return copy_in(arguments[0], 0); }},
    {"cuMemcpy2D_v2", copies_2d},
    {"cuMemcpy2DUnaligned_v2", copies_2d},
    {"cuMemcpy2DAsync_v2", copies_2d},
    {"cuMemcpy3D_v2", copies_3d},
    {"cuMemcpy3DAsync_v2", copies_3d},
    {"cuMemcpy3DPeer", copies_3d},
    {"cuMemcpy3DPeerAsync", copies_3d},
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
          // A slice is named as "NVIDIA A100-SXM4-40GB MIG 1g.5gb", and has the bus address of its card.
          if (layout::Uuid uuid{}; std::strstr(device.name.data(), " MIG ") != nullptr && cu.get_uuid != nullptr &&
                                   cu.get_uuid(&uuid, ordinal) == 0)
            std::snprintf(device.id.data(), device.id.size(), "MIG-%s", layout::text_of(uuid).data());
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
  look_up(cu.get_uuid, "cuDeviceGetUuid_v2");
  look_up(cu.get_name, "cuDeviceGetName");
  look_up(cu.total_memory, "cuDeviceTotalMem_v2");
  look_up(cu.memory_info, "cuMemGetInfo_v2");
  look_up(cu.pointer_attributes, "cuPointerGetAttributes");
}

}  // namespace memtrace::runtime::devices
