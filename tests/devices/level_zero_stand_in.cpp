// libze_intel_gpu, against Level Zero's headers, for the real loader to find. It gives the loader tables of functions.
// A handle is the address of a device's number. Under STAND_IN_PARTS, Sysman has one card whose tiles are the devices.
#include <level_zero/ze_ddi.h>
#include <level_zero/zes_ddi.h>

#include <algorithm>
#include <cstring>

#include "stand_in.h"

namespace {

stand_in::Driver driver;
std::array<int, stand_in::kDevices> numbers{0, 1};

int number_of(const void* handle) { return *static_cast<const int*>(handle); }

template <typename Handle>
ze_result_t list(std::uint32_t* count, Handle* handles, int length, int first = 0) {
  *count = handles == nullptr ? length : std::min<std::uint32_t>(*count, length);
  for (std::uint32_t index = 0; handles != nullptr && index < *count; ++index)
    handles[index] = reinterpret_cast<Handle>(&numbers.at(first + index));
  return ZE_RESULT_SUCCESS;
}

template <typename Place>
ze_result_t give(Place* place, void* block, ze_result_t refusal = ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY) {
  return (*place = static_cast<Place>(block)) == nullptr ? refusal : ZE_RESULT_SUCCESS;
}

void* allocate(ze_device_handle_t device, std::uint64_t size) {
  stand_in::device = number_of(device);
  return driver.allocate(size);
}

// These stand for any function of a table.
const auto succeeds = [](auto...) { return ZE_RESULT_SUCCESS; };
const auto copies = [](auto...) { return stand_in::Driver::copy(), ZE_RESULT_SUCCESS; };
const auto makes = [](auto... arguments) {
  return give(std::get<sizeof...(arguments) - 1>(std::tuple(arguments...)), std::calloc(1, 64));
};

// A runtime asks for much that need only succeed.
template <typename Table>
ze_result_t agree(Table* table) {
  ze_result_t (*const function)() = succeeds;
  std::fill_n(reinterpret_cast<ze_result_t (**)()>(table), sizeof *table / sizeof function, function);
  return ZE_RESULT_SUCCESS;
}

ze_result_t describe(ze_device_handle_t device, ze_device_properties_t* properties) {
  *properties = {ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, properties->pNext, ZE_DEVICE_TYPE_GPU, 0x8086};
  properties->maxMemAllocSize = stand_in::kTotal;
  std::ranges::copy(stand_in::uuid_of(number_of(device)), properties->uuid.id);
  std::ranges::copy("Stand-in", properties->name);
  return ZE_RESULT_SUCCESS;
}

}  // namespace

#define TABLE(getter, type) \
  ze_result_t getter##ProcAddrTable(ze_api_version_t /*version*/, type##_dditable_t* pDdiTable)

TABLE(zeGetGlobal, ze_global) {
  pDdiTable->pfnInit = [](ze_init_flags_t) {
    return std::getenv("STAND_IN_FOLDER") == nullptr ? ZE_RESULT_ERROR_UNINITIALIZED : ZE_RESULT_SUCCESS;
  };
  return ZE_RESULT_SUCCESS;
}

TABLE(zeGetDriver, ze_driver) {
  pDdiTable->pfnGet = [](auto count, auto drivers) { return list(count, drivers, 1); };
  pDdiTable->pfnGetApiVersion = [](auto, auto version) { return *version = ZE_API_VERSION_1_4, ZE_RESULT_SUCCESS; };
  pDdiTable->pfnGetProperties = succeeds;
  pDdiTable->pfnGetExtensionProperties = [](auto, auto count, auto) { return *count = 0, ZE_RESULT_SUCCESS; };
  return ZE_RESULT_SUCCESS;
}

TABLE(zeGetDevice, ze_device) {
  agree(pDdiTable);
  pDdiTable->pfnGet = [](auto, auto count, auto devices) { return list(count, devices, stand_in::kDevices); };
  pDdiTable->pfnGetProperties = describe;
  pDdiTable->pfnGetCommandQueueGroupProperties = [](auto, auto count, ze_command_queue_group_properties_t* groups) {
    if (groups != nullptr) groups->flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE, groups->numQueues = 1;
    return *count = 1, ZE_RESULT_SUCCESS;
  };
  pDdiTable->pfnGetMemoryAccessProperties = [](auto, ze_device_memory_access_properties_t* access) {
    access->hostAllocCapabilities = access->deviceAllocCapabilities = ZE_MEMORY_ACCESS_CAP_FLAG_RW;
    return access->sharedSingleDeviceAllocCapabilities = ZE_MEMORY_ACCESS_CAP_FLAG_RW, ZE_RESULT_SUCCESS;
  };
  pDdiTable->pfnGetMemoryProperties = [](auto, auto count, ze_device_memory_properties_t* modules) {
    if (modules != nullptr) modules->totalSize = stand_in::kTotal;
    return *count = 1, ZE_RESULT_SUCCESS;
  };
  return ZE_RESULT_SUCCESS;
}

TABLE(zeGetContext, ze_context) {
  agree(pDdiTable);
  pDdiTable->pfnCreate = makes;
  return ZE_RESULT_SUCCESS;
}

TABLE(zeGetMem, ze_mem) {
  agree(pDdiTable);
  pDdiTable->pfnAllocDevice = [](auto, auto, auto size, auto, auto device, auto place) {
    return give(place, allocate(device, size));
  };
  pDdiTable->pfnAllocShared = [](auto, auto, auto, auto size, auto, auto device, auto place) {
    return give(place, allocate(device, size));
  };
  pDdiTable->pfnAllocHost = [](auto, auto, auto size, auto, auto place) {
    return give(place, stand_in::Driver::pin(size), ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY);
  };
  pDdiTable->pfnFree = [](auto, auto block) { return driver.release(block), ZE_RESULT_SUCCESS; };
  pDdiTable->pfnFreeExt = [](auto, auto, auto block) { return driver.release(block), ZE_RESULT_SUCCESS; };
  pDdiTable->pfnOpenIpcHandle = [](auto, auto, auto handle, auto, auto place) {
    return give(place, stand_in::address_in(handle));
  };
  return ZE_RESULT_SUCCESS;
}

TABLE(zeGetPhysicalMem, ze_physical_mem) {
  pDdiTable->pfnCreate = makes;
  pDdiTable->pfnDestroy = succeeds;
  return ZE_RESULT_SUCCESS;
}

TABLE(zeGetVirtualMem, ze_virtual_mem) {
  pDdiTable->pfnMap = succeeds;
  pDdiTable->pfnUnmap = succeeds;
  return ZE_RESULT_SUCCESS;
}

TABLE(zeGetImage, ze_image) {
  pDdiTable->pfnCreate = makes;
  pDdiTable->pfnDestroy = succeeds;
  return ZE_RESULT_SUCCESS;
}

TABLE(zeGetCommandList, ze_command_list) {
  agree(pDdiTable);
  pDdiTable->pfnCreate = makes;
  pDdiTable->pfnCreateImmediate = makes;
  pDdiTable->pfnAppendMemoryCopy = copies;
  pDdiTable->pfnAppendMemoryCopyFromContext = copies;
  pDdiTable->pfnAppendMemoryCopyRegion = copies;
  pDdiTable->pfnAppendImageCopy = copies;
  pDdiTable->pfnAppendImageCopyRegion = copies;
  pDdiTable->pfnAppendImageCopyFromMemory = copies;
  pDdiTable->pfnAppendImageCopyToMemory = copies;
  return ZE_RESULT_SUCCESS;
}

TABLE(zeGetCommandQueue, ze_command_queue) { return agree(pDdiTable), pDdiTable->pfnCreate = makes, ZE_RESULT_SUCCESS; }
TABLE(zeGetFence, ze_fence) { return agree(pDdiTable), pDdiTable->pfnCreate = makes, ZE_RESULT_SUCCESS; }
TABLE(zeGetEventPool, ze_event_pool) { return agree(pDdiTable), pDdiTable->pfnCreate = makes, ZE_RESULT_SUCCESS; }
TABLE(zeGetEvent, ze_event) { return agree(pDdiTable), pDdiTable->pfnCreate = makes, ZE_RESULT_SUCCESS; }

TABLE(zesGetDevice, zes_device) {
  pDdiTable->pfnGetProperties = [](auto card, zes_device_properties_t* properties) {
    return describe(card, &properties->core);
  };
  pDdiTable->pfnEnumMemoryModules = [](auto card, auto count, auto modules) {
    return list(count, modules, stand_in::has_parts() ? stand_in::kDevices : 1, number_of(card));
  };
  pDdiTable->pfnProcessesGetState = [](auto card, auto count, zes_process_state_t* processes) {
    const auto uses = stand_in::uses_of(number_of(card));
    if (std::exchange(*count, uses.size()) < uses.size())
      return processes == nullptr ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_INVALID_SIZE;
    for (const auto& [pid, bytes] : uses) *processes++ = {ZES_STRUCTURE_TYPE_PROCESS_STATE, nullptr, pid, bytes};
    return ZE_RESULT_SUCCESS;
  };
#ifdef ZES_SYSMAN_DEVICE_MAPPING_EXP_NAME
  pDdiTable->pfnGet = [](auto, auto count, auto cards) {
    return list(count, cards, stand_in::has_parts() ? 1 : stand_in::kDevices);
  };
#endif
  return ZE_RESULT_SUCCESS;
}

TABLE(zesGetMemory, zes_memory) {
  pDdiTable->pfnGetProperties = [](auto module, zes_mem_properties_t* properties) {
    properties->onSubdevice = stand_in::has_parts();
    properties->subdeviceId = stand_in::has_parts() ? number_of(module) : 0;
    return ZE_RESULT_SUCCESS;
  };
  pDdiTable->pfnGetState = [](auto module, zes_mem_state_t* state) {
    state->size = stand_in::kTotal;
    state->free = stand_in::kTotal - stand_in::used_of(number_of(module));
    return ZE_RESULT_SUCCESS;
  };
  return ZE_RESULT_SUCCESS;
}

#ifdef ZES_SYSMAN_DEVICE_MAPPING_EXP_NAME
TABLE(zesGetGlobal, zes_global) { return pDdiTable->pfnInit = succeeds, ZE_RESULT_SUCCESS; }

TABLE(zesGetDriver, zes_driver) {
  pDdiTable->pfnGet = [](auto count, auto drivers) { return list(count, drivers, 1); };
  return ZE_RESULT_SUCCESS;
}

TABLE(zesGetDeviceExp, zes_device_exp) {
  pDdiTable->pfnGetSubDevicePropertiesExp = [](auto, auto count, zes_subdevice_exp_properties_t* tiles) {
    *count = stand_in::has_parts() ? stand_in::kDevices : 0;
    for (int tile = 0; tiles != nullptr && tile < static_cast<int>(*count); ++tile) {
      tiles[tile].subdeviceId = tile;
      std::ranges::copy(stand_in::uuid_of(tile), tiles[tile].uuid.id);
    }
    return ZE_RESULT_SUCCESS;
  };
  return ZE_RESULT_SUCCESS;
}
#endif
