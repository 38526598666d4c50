// libnvidia-ml, against NVIDIA's header.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include "stand_in.h"

// Under STAND_IN_PARTS the devices are slices 0 and 2 of this card, whose own figures need privilege.
static auto* const kSlicedCard = reinterpret_cast<nvmlDevice_t>(100);

static int index_of(nvmlDevice_t device) { return static_cast<int>(reinterpret_cast<std::intptr_t>(device)) - 1; }

nvmlReturn_t nvmlInit_v2() { return static_cast<nvmlReturn_t>(stand_in::start_monitor()); }
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* deviceCount) {
  return (*deviceCount = stand_in::has_parts() ? 1 : stand_in::kDevices), NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  return (*device = stand_in::has_parts() ? kSlicedCard : reinterpret_cast<nvmlDevice_t>(index + 1L)), NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* currentMode, unsigned* pendingMode) {
  return (*currentMode = *pendingMode = device == kSlicedCard ? NVML_DEVICE_MIG_ENABLE : NVML_DEVICE_MIG_DISABLE),
         NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t /*device*/, unsigned* count) {
  return (*count = 7), NVML_SUCCESS;
}
nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t /*device*/, unsigned index, nvmlDevice_t* migDevice) {
  *migDevice = reinterpret_cast<nvmlDevice_t>(index / 2 + 1L);
  return index == 0 || index == 2 ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}
nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned length) {
  return snprintf(uuid, length, "MIG-1a2b3c4d-0506-0708-090a-0b0c0d0e0ff%d", index_of(device)), NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t /*device*/, nvmlUtilization_t* utilization) {
  return (*utilization = {stand_in::kBusy, 7}), stand_in::has_parts() ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t* pci) {
  *pci = {};
  pci->bus = 0xc1 + (device == kSlicedCard ? 0 : index_of(device));
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t* memory) {
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  if (device == kSlicedCard) return NVML_ERROR_NO_PERMISSION;
  memory->reserved = 400 << 20;
  memory->total = stand_in::kTotal + memory->reserved;
  memory->used = stand_in::used_of(index_of(device));
  memory->free = stand_in::kTotal - memory->used;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned* infoCount,
                                                     nvmlProcessInfo_v2_t* infos) {
  const auto uses = stand_in::uses_of(index_of(device));
  if (std::exchange(*infoCount, uses.size()) < uses.size()) return NVML_ERROR_INSUFFICIENT_SIZE;
  for (const auto& [pid, bytes] : uses) *infos++ = {pid, bytes, 0, 0};
  return NVML_SUCCESS;
}
