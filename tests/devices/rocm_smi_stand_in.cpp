// librocm_smi64, against AMD's header.
#include <rocm_smi/rocm_smi.h>

#include "stand_in.h"

// Calls `visit` with each use of each device.
template <typename Visit>
static rsmi_status_t each_use(Visit visit) {
  for (int device = 0; device < stand_in::kDevices; ++device) {
    for (const stand_in::Use& use : stand_in::uses_of(device)) visit(device, use);
  }
  return RSMI_STATUS_SUCCESS;
}

rsmi_status_t rsmi_init(uint64_t /*init_flags*/) { return static_cast<rsmi_status_t>(stand_in::start_monitor()); }
rsmi_status_t rsmi_num_monitor_devices(uint32_t* num_devices) {
  return (*num_devices = stand_in::kDevices), RSMI_STATUS_SUCCESS;
}
rsmi_status_t rsmi_dev_pci_id_get(uint32_t dv_ind, uint64_t* bdfid) {
  return (*bdfid = (0xc1 + dv_ind) << 8), RSMI_STATUS_SUCCESS;
}
rsmi_status_t rsmi_dev_busy_percent_get(uint32_t /*dv_ind*/, uint32_t* busy_percent) {
  return (*busy_percent = stand_in::kBusy), RSMI_STATUS_SUCCESS;
}

rsmi_status_t rsmi_dev_memory_total_get(uint32_t /*dv_ind*/, rsmi_memory_type_t mem_type, uint64_t* total) {
  return (*total = mem_type == RSMI_MEM_TYPE_VRAM ? stand_in::kTotal : 0), RSMI_STATUS_SUCCESS;
}

rsmi_status_t rsmi_dev_memory_usage_get(uint32_t dv_ind, rsmi_memory_type_t /*mem_type*/, uint64_t* used) {
  return (*used = stand_in::used_of(static_cast<int>(dv_ind))), RSMI_STATUS_SUCCESS;
}

rsmi_status_t rsmi_compute_process_info_get(rsmi_process_info_t* procs, uint32_t* num_items) {
  const uint32_t room = procs == nullptr ? 0 : *num_items;
  *num_items = 0;
  return each_use([&](int, const stand_in::Use& use) {
    if (*num_items < room) (procs[*num_items] = {}).process_id = use.pid;
    ++*num_items;
  });
}

rsmi_status_t rsmi_compute_process_gpus_get(uint32_t pid, uint32_t* dv_indices, uint32_t* num_devices) {
  *num_devices = 0;
  return each_use([&](int device, const stand_in::Use& use) {
    if (use.pid == pid) dv_indices[(*num_devices)++] = device;
  });
}

rsmi_status_t rsmi_compute_process_info_by_pid_get(uint32_t pid, rsmi_process_info_t* proc) {
  return each_use([&](int, const stand_in::Use& use) {
    if (use.pid == pid) proc->vram_usage = use.bytes;
  });
}
