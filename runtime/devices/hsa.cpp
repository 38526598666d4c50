// HSA, which lies under HIP. OpenMP offload and OpenACC from GCC and LLVM call it directly on AMD's devices.
#include <cstdio>

#include "runtime/bind/loaded_modules.h"
#include "runtime/devices/drivers.h"
#include "runtime/devices/effects.h"
#include "runtime/devices/hooked.h"

namespace memtrace::runtime::devices {
namespace {

constexpr int kInvalidAllocation = 0x1003;  // more than the pool could ever give
constexpr int kOutOfResources = 0x1008;
enum AgentFact { kDeviceType = 17, kBusAddress = 0xa006, kProductName = 0xa009, kDomain = 0xa00f };

// Agents and regions are handles. A pool has the handle of its region.
using Visit = int (*)(Word handle, void* data);
struct {
  int (*each_agent)(Visit, void*);
  int (*each_pool)(Word agent, Visit, void*);
  int (*agent_info)(Word agent, int fact, void*);
} hsa;

// 0 for the host's memory.
Word device_with(Word pool) {
  struct Search {
    Word pool;
    Word agent;
  } search{pool, 0};
  constexpr int kFound = 1;
  const Visit try_agent = [](Word agent, void* data) {
    constexpr int kGpu = 1;
    if (int type = 0; hsa.agent_info(agent, kDeviceType, &type) != 0 || type != kGpu) return 0;
    static_cast<Search*>(data)->agent = agent;
    const Visit is_it = [](Word each, void* wanted) { return each == static_cast<Search*>(wanted)->pool ? kFound : 0; };
    return hsa.each_pool(agent, is_it, data);
  };
  return hsa.each_agent(try_agent, &search) == kFound ? search.agent : 0;
}

// (pool or region, size)
template <int kMade>
Effect allocates_in(const Word* arguments) {
  Effect effect = allocates<MemoryKind::device, kMade>(arguments);
  const Word agent = device_with(arguments[0]);
  effect.place(agent == 0, agent);
  return effect;
}

Effect creates_handle(const Word* arguments) {
  Effect effect = allocates_in<4>(arguments);
  effect.block.is_handle = true;
  return effect;
}

// (to, its corner, from, its corner, box)
Effect copies_rectangle(const Word* arguments) {
  if (std::count(arguments, arguments + 5, 0) != 0) return {};
  using Triple = std::array<std::uint32_t, 3>;
  const Triple& sides = *as<const Triple>(arguments[4]);
  const Box box{sides[0], sides[1], sides[2]};
  const auto reach_of = [&box](const Word* end) {
    const auto& [start, row, slice] = *as<const std::array<Word, 3>>(end[0]);
    const auto& [x, y, z] = *as<const Triple>(end[1]);
    return box.at({start}, {x, y, z}, row, slice);
  };
  return {.what = Effect::copies, .size = box.bytes(), .to = reach_of(arguments), .from = reach_of(arguments + 2)};
}

constexpr auto kCalls = std::to_array<DriverCall>({
    {"hsa_memory_allocate", allocates_in<2>},
    {"hsa_amd_memory_pool_allocate", allocates_in<3>},
    {"hsa_amd_vmem_handle_create", creates_handle},
    {"hsa_amd_vmem_map", maps<>},
    {"hsa_amd_vmem_unmap", unmaps<>},
    {"hsa_amd_vmem_retain_alloc_handle", retains<>},
    {"hsa_amd_vmem_handle_release", releases<true>},
    {"hsa_amd_vmem_import_shareable_handle", imports<1, true>},
    {"hsa_amd_ipc_memory_attach", imports<4>},
    {"hsa_amd_interop_map_buffer", imports<5>},
    {"hsa_memory_free", releases<>},
    {"hsa_amd_memory_pool_free", releases<>},
    {"hsa_memory_copy", copies<Reach::either, Reach::either>},
    {"hsa_amd_memory_async_copy", copies<Reach::either, Reach::either, 2, 4>},
    {"hsa_amd_memory_async_copy_on_engine", copies<Reach::either, Reach::either, 2, 4>},
    {"hsa_amd_memory_async_copy_rect", copies_rectangle},
});

void describe(Word agent, layout::Device& device) {
  std::uint32_t bus = 0;
  std::uint32_t domain = 0;
  hsa.agent_info(agent, kBusAddress, &bus);
  hsa.agent_info(agent, kDomain, &domain);
  std::snprintf(device.id.data(), device.id.size(), "%04x:%02x:%02x.%x", domain, bus >> 8 & 0xff, bus >> 3 & 0x1f,
                bus & 7);
  hsa.agent_info(agent, kProductName, device.name.data());  // 64 bytes
}

constexpr Backend kHsa{
    .driver = layout::Driver::hip,
    .is_out_of_memory =
        [](int status, const Effect& effect) {
          return effect.what == Effect::allocates && (status == kOutOfResources || status == kInvalidAllocation);
        },
    .describe = describe,
    // HIP and OpenCL are followed by their own calls, some of which reach HSA later or on another thread.
    .is_inner_call =
        [](const void* caller) {
          const LoadedModule module = module_at(caller);
          return module.name != nullptr &&
                 std::ranges::any_of(std::array{"hipMalloc", "clGetExtensionFunctionAddress", "hsa_init"},
                                     [&](const char* name) { return definition_in(module, name) != nullptr; });
        },
};

}  // namespace

void bind_hsa() {
  look_up(hsa.each_agent, "hsa_iterate_agents");
  look_up(hsa.each_pool, "hsa_amd_agent_iterate_memory_pools");
  look_up(hsa.agent_info, "hsa_agent_get_info");
  if (hsa.each_agent != nullptr && hsa.each_pool != nullptr && hsa.agent_info != nullptr) Hooked<kHsa, kCalls>::bind();
}

void unbind_hsa() { Hooked<kHsa, kCalls>::unbind(); }

}  // namespace memtrace::runtime::devices
