// HIP. Its calls are plain enough to need no header: the stand-in in tests/devices is built against AMD's.
#include <cstdio>

#include "runtime/devices/drivers.h"
#include "runtime/devices/effects.h"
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

Effect copies_by_kind(const Word* arguments) {
  return copy_of_kind(arguments[3], arguments[0], arguments[1], arguments[2]);
}

constexpr auto kCalls = std::to_array<DriverCall>({
    {"hipMalloc", on_this_device<allocates<MemoryKind::device>>},
    {"hipExtMallocWithFlags", on_this_device<allocates<MemoryKind::device>>},
    {"hipMallocPitch", on_this_device<allocates_rows>},
    {"hipMemAllocPitch", on_this_device<allocates_rows>},
    {"hipMallocManaged", on_this_device<allocates<MemoryKind::managed>>},
    {"hipMallocAsync", allocates_from_pool},
    {"hipMallocFromPoolAsync", allocates_from_pool},
    {"hipHostMalloc", allocates<MemoryKind::pinned>},
    {"hipHostAlloc", allocates<MemoryKind::pinned>},
    {"hipMallocHost", allocates<MemoryKind::pinned>},
    {"hipMemAllocHost", allocates<MemoryKind::pinned>},
    {"hipHostRegister", registers},
    {"hipGraphicsResourceGetMappedPointer", imports},
    {"hipFree", releases<>},
    {"hipFreeAsync", releases<>},
    {"hipFreeHost", releases<>},
    {"hipHostFree", releases<>},
    {"hipHostUnregister", releases<>},
    {"hipDeviceReset", on_this_device<resets>},
    {"hipMemcpy", copies_by_kind},
    {"hipMemcpyAsync", copies_by_kind},
    {"hipMemcpyWithStream", copies_by_kind},
    {"hipMemcpyHtoD", copies<Reach::device, Reach::host>},
    {"hipMemcpyHtoDAsync", copies<Reach::device, Reach::host>},
    {"hipMemcpyDtoH", copies<Reach::host, Reach::device>},
    {"hipMemcpyDtoHAsync", copies<Reach::host, Reach::device>},
    {"hipMemcpyDtoD", copies<Reach::device, Reach::device>},
    {"hipMemcpyDtoDAsync", copies<Reach::device, Reach::device>},
    {"hipMemcpyPeer", copies<Reach::device, Reach::device, 2, 4>},
    {"hipMemcpyPeerAsync", copies<Reach::device, Reach::device, 2, 4>},
    {"hipMemcpy2D", copies_rows},
    {"hipMemcpy2DAsync", copies_rows},
    {"hipDeviceSynchronize", waits},
    {"hipStreamSynchronize", waits},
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
};

}  // namespace

void bind_hip() {
  look_up(hip.get_device, "hipGetDevice");
  look_up(hip.get_bus_id, "hipDeviceGetPCIBusId");
  look_up(hip.get_name, "hipDeviceGetName");
  look_up(hip.total_memory, "hipDeviceTotalMem");
  look_up(hip.memory_info, "hipMemGetInfo");
  look_up(hip.address_range, "hipMemGetAddressRange");
  Hooked<kHip, kCalls>::bind();
}

void unbind_hip() { Hooked<kHip, kCalls>::unbind(); }

}  // namespace memtrace::runtime::devices
