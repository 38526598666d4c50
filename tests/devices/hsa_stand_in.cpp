// libhsa-runtime64, against AMD's header: a CPU and two GPUs, with enough for GCC's plugin to start.
// An agent's handle is its number plus 2, the CPU's being 1. That of its one pool is 10 more.
#include <hsa/hsa_ext_amd.h>

#include <cstring>

#include "stand_in.h"

static stand_in::Driver driver(0x3000'0000'0000);
constexpr std::uint64_t kCpu = 1;
constexpr std::uint64_t kPools = 10;

template <typename Value>
static hsa_status_t answer(void* place, Value value) {
  return std::memcpy(place, &value, sizeof value), HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*callback)(hsa_agent_t, void*), void* data) {
  hsa_status_t status = HSA_STATUS_SUCCESS;
  for (std::uint64_t agent = kCpu; status == 0 && agent <= kCpu + stand_in::kDevices; ++agent)
    status = callback({agent}, data);
  return status;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void* value) {
  switch (static_cast<int>(attribute)) {
    case HSA_AGENT_INFO_DEVICE:
      return answer(value, agent.handle == kCpu ? HSA_DEVICE_TYPE_CPU : HSA_DEVICE_TYPE_GPU);
    case HSA_AGENT_INFO_FEATURE:
      return answer(value, HSA_AGENT_FEATURE_KERNEL_DISPATCH);
    case HSA_AGENT_INFO_NAME:
    case HSA_AGENT_INFO_VENDOR_NAME:
    case HSA_AMD_AGENT_INFO_PRODUCT_NAME:
      return answer(value, std::array<char, 64>{"gfx906"});
    case HSA_AMD_AGENT_INFO_BDFID:
      return answer<std::uint32_t>(value, (0xc1 + agent.handle - 2) << 8);
    default:
      return answer<std::uint32_t>(value, 0);
  }
}

hsa_status_t hsa_amd_agent_iterate_memory_pools(hsa_agent_t agent,
                                                hsa_status_t (*callback)(hsa_amd_memory_pool_t, void*), void* data) {
  return callback({kPools + agent.handle}, data);
}

// Unlike its pools, an agent's regions include the host's.
hsa_status_t hsa_agent_iterate_regions(hsa_agent_t agent, hsa_status_t (*callback)(hsa_region_t, void*), void* data) {
  const hsa_status_t status = callback({kPools + kCpu}, data);
  return status != 0 ? status : callback({kPools + agent.handle}, data);
}

hsa_status_t hsa_region_get_info(hsa_region_t region, hsa_region_info_t attribute, void* value) {
  if (attribute == HSA_REGION_INFO_SEGMENT) return answer(value, HSA_REGION_SEGMENT_GLOBAL);
  return answer(
      value, region.handle == kPools + kCpu ? HSA_REGION_GLOBAL_FLAG_KERNARG : HSA_REGION_GLOBAL_FLAG_COARSE_GRAINED);
}

hsa_status_t hsa_memory_allocate(hsa_region_t region, size_t size, void** ptr) {
  if (region.handle != kPools + kCpu) stand_in::device = static_cast<int>(region.handle - kPools - 2);
  *ptr = region.handle == kPools + kCpu ? stand_in::Driver::pin(size) : driver.allocate(size);
  return *ptr == nullptr ? HSA_STATUS_ERROR_OUT_OF_RESOURCES : HSA_STATUS_SUCCESS;
}
hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t memory_pool, size_t size, uint32_t /*flags*/,
                                          void** ptr) {
  return hsa_memory_allocate({memory_pool.handle}, size, ptr);
}
hsa_status_t hsa_memory_free(void* ptr) { return driver.release(ptr), HSA_STATUS_SUCCESS; }

SUCCEED(hsa_init, hsa_system_get_info, hsa_status_string, hsa_amd_memory_pool_free, hsa_memory_assign_agent,
        hsa_memory_copy, hsa_amd_memory_async_copy, hsa_amd_memory_async_copy_rect, hsa_queue_create, hsa_queue_destroy,
        hsa_signal_create, hsa_signal_destroy, hsa_signal_load_acquire, hsa_signal_store_relaxed,
        hsa_signal_store_release, hsa_signal_wait_acquire, hsa_queue_add_write_index_release,
        hsa_queue_load_read_index_acquire, hsa_queue_load_read_index_relaxed, hsa_queue_load_write_index_relaxed,
        hsa_executable_create, hsa_executable_destroy, hsa_executable_freeze, hsa_executable_get_symbol,
        hsa_executable_global_variable_define, hsa_executable_iterate_symbols, hsa_executable_load_code_object,
        hsa_executable_symbol_get_info, hsa_code_object_deserialize)
