// Ascend CANN. Its headers may not be redistributed, so the little that is needed is declared here.
#include <cstdio>

#include "runtime/devices/drivers.h"
#include "runtime/devices/effects.h"
#include "runtime/devices/hooked.h"

namespace memtrace::runtime::devices {
namespace {

constexpr std::array kOutOfMemory{207001, 207018};
constexpr int kHbm = 1;

struct Location {
  enum Type : std::int32_t { host, device, unregistered, managed, host_numa };
  std::uint32_t id;
  Type type;
};

struct PhysicalProperties {
  std::array<std::int32_t, 3> types;
  Location location;
};

struct PointerAttributes {
  Location location;
  std::array<std::uint32_t, 5> rest;
};

struct ComponentUsage {
  layout::DriverComponent component;
  std::array<std::size_t, 8> reserved;
};

struct {
  int (*get_device)(std::int32_t*);
  int (*logical_id)(std::int32_t, std::int32_t*);
  const char* (*chip_name)();
  int (*memory_info)(int, std::size_t*, std::size_t*);
  int (*usage_info)(std::int32_t, ComponentUsage*, std::size_t, std::size_t*);
  int (*pointer_attributes)(Word, PointerAttributes*);
  int (*get_context)(Word*);
  int (*set_context)(Word);
} acl;

// With no context this fails, as does aclrtGetCurrentContext, but neither leaves an error behind.
std::optional<Word> current_device(const Effect& /*effect*/) {
  std::int32_t device = 0;
  return acl.get_device != nullptr && acl.get_device(&device) == 0 ? std::optional<Word>(device) : std::nullopt;
}

// Apart from HIP's numbers, as one process may use both.
Word owner_of(Word device) { return 0x1000 + static_cast<std::uint32_t>(device); }

Effect allocates_here(const Word* arguments) {
  Effect effect = allocates<MemoryKind::device>(arguments);
  effect.device = current_device(effect);
  effect.owner = owner_of(effect.device.value_or(0));
  return effect;
}

Effect allocates_for_media(const Word* arguments) {
  Effect effect = allocates<MemoryKind::device, 1, 2>(arguments);
  effect.device = static_cast<std::uint32_t>(arguments[0]);
  return effect;
}

Effect allocates_physical_memory(const Word* arguments) {
  const auto* properties = as<const PhysicalProperties>(arguments[2]);
  if (properties == nullptr) return {};
  return allocates_physical(arguments, properties->location.type != Location::device, properties->location.id);
}

constexpr auto kCalls = std::to_array<DriverCall>({
    {"aclrtSetDevice", needs_memory},
    {"aclrtMalloc", allocates_here},
    {"aclrtMallocAlign32", allocates_here},
    {"aclrtMallocCached", allocates_here},
    {"aclrtMallocWithCfg", allocates_here},
    {"aclrtMallocForTaskScheduler", allocates_here},
    {"acldvppMalloc", allocates_here},
    {"hi_mpi_dvpp_malloc", allocates_for_media},
    {"aclrtMemAllocManaged", allocates<MemoryKind::managed>},
    {"aclrtMemPoolMallocAsync", allocates_from_pool},
    {"aclrtMallocPhysical", allocates_physical_memory},
    {"aclrtMapMem", maps<>},
    {"aclrtMemMapNoAccess", maps<>},
    {"aclrtMemRetainAllocationHandle", retains<1>},
    {"aclrtMemImportFromShareableHandle", imports<2, true>},
    {"aclrtMemImportFromShareableHandleV2", imports<3, true>},
    {"aclrtIpcMemImportByKey", imports<>},
    {"aclrtUnmapMem", [](const Word* arguments) { return Effect{.what = Effect::unmaps, .block = {arguments[0]}}; }},
    {"aclrtMallocHost", allocates<MemoryKind::pinned>},
    {"aclrtMallocHostWithCfg", allocates<MemoryKind::pinned>},
    {"aclrtHostRegister", registers},
    {"aclrtHostRegisterV2", registers},
    {"aclrtFree", releases<>},
    {"aclrtFreeWithDevSync", releases<>},
    {"acldvppFree", releases<>},
    {"hi_mpi_dvpp_free", releases<>},
    {"aclrtMemPoolFreeAsync", releases<>},
    {"aclrtFreePhysical", releases<true>},
    {"aclrtFreeHost", releases<>},
    {"aclrtFreeHostWithDevSync", releases<>},
    {"aclrtHostUnregister", releases<>},
    {"aclrtResetDeviceForce",
     [](const Word* arguments) { return Effect{.what = Effect::resets, .owner = owner_of(arguments[0])}; }},
    {"aclrtMemcpy", copies_by_kind<0, 2, 3, 4>},
    {"aclrtMemcpyAsync", copies_by_kind<0, 2, 3, 4>},
    {"aclrtMemcpyAsyncWithCondition", copies_by_kind<0, 2, 3, 4>},
    {"aclrtMemcpyAsyncWithOffset", copies_by_kind<kNoAddress, kNoAddress, 4, 6>},  // its addresses lie on the device
    {"aclrtMemcpyToSymbol", copies_by_kind<kNoAddress, 1, 2, 4>},
    {"aclrtMemcpyToSymbolAsync", copies_by_kind<kNoAddress, 1, 2, 4>},
    {"aclrtMemcpyFromSymbol", copies_by_kind<0, kNoAddress, 3, 5>},
    {"aclrtMemcpyFromSymbolAsync", copies_by_kind<0, kNoAddress, 3, 5>},
    {"aclrtMemcpyBatch", copies_batch<2>},
    {"aclrtMemcpyBatchV2", copies_batch<2>},
    {"aclrtMemcpyBatchAsync", copies_batch<2>},
    {"aclrtMemcpyBatchAsyncV2", copies_batch<2>},
    {"aclrtMemcpy2d", copies_rows<>},
    {"aclrtMemcpy2dAsync", copies_rows<>},
    {"aclrtSynchronizeDevice", waits},
    {"aclrtSynchronizeDeviceWithTimeout", waits},
    {"aclrtSynchronizeStream", waits},
    {"aclrtSynchronizeStreamWithTimeout", waits},
    {"aclrtSynchronizeEvent", waits},
    {"aclrtSynchronizeEventWithTimeout", waits},
});

void read_components(Word device, layout::DriverComponents& components) {
  const PageArray<ComponentUsage> usage(components.size());
  std::size_t count = 0;
  if (acl.usage_info == nullptr ||
      acl.usage_info(static_cast<std::int32_t>(device), usage.begin(), usage.size(), &count) != 0)
    return;
  for (std::size_t index = 0; index < std::min(count, usage.size()); ++index)
    components[index] = usage[index].component;
}

constexpr Backend kAscend{
    .driver = layout::Driver::ascend,
    .is_out_of_memory = [](int status, const Effect&) { return std::ranges::count(kOutOfMemory, status) != 0; },
    .current_device = current_device,
    .describe =
        [](Word number, layout::Device& device) {
          // ASCEND_RT_VISIBLE_DEVICES renumbers the devices.
          auto logical = static_cast<std::int32_t>(number);
          if (acl.logical_id != nullptr) acl.logical_id(logical, &logical);
          std::snprintf(device.id.data(), device.id.size(), "npu%d", logical);
          if (const char* name = acl.chip_name == nullptr ? nullptr : acl.chip_name())
            std::snprintf(device.name.data(), device.name.size(), "%s", name);
        },
    .read_memory =
        [](std::size_t& free, std::size_t& total) {
          return acl.memory_info != nullptr && acl.memory_info(kHbm, &free, &total) == 0;
        },
    // It tells no sizes, so only whether the address is in use again.
    .holds =
        [](Word address, std::uint64_t size) {
          PointerAttributes attributes{};
          return size == 0 && acl.pointer_attributes != nullptr && acl.pointer_attributes(address, &attributes) == 0 &&
                 attributes.location.type != Location::unregistered;
        },
    .read_components = read_components,
    .current_context =
        [] {
          Word context = 0;
          return acl.get_context != nullptr && acl.get_context(&context) == 0 ? std::optional(context) : std::nullopt;
        },
    .enter_context = [](Word context) { return acl.set_context != nullptr && acl.set_context(context) == 0; },
};

}  // namespace

void bind_ascend() {
  look_up(acl.get_device, "aclrtGetDevice");
  look_up(acl.logical_id, "aclrtGetLogicDevIdByUserDevId");
  look_up(acl.chip_name, "aclrtGetSocName");
  look_up(acl.memory_info, "aclrtGetMemInfo");
  look_up(acl.usage_info, "aclrtGetMemUsageInfo");
  look_up(acl.pointer_attributes, "aclrtPointerGetAttributes");
  look_up(acl.get_context, "aclrtGetCurrentContext");
  look_up(acl.set_context, "aclrtSetCurrentContext");
  Hooked<kAscend, kCalls>::bind();
}

void unbind_ascend() { Hooked<kAscend, kCalls>::unbind(); }

}  // namespace memtrace::runtime::devices
