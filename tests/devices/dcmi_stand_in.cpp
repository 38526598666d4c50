// libdcmi: one card of two chips.
#include "cann.h"
#include "stand_in.h"

extern "C" {
int dcmi_init() { return stand_in::start_monitor(); }
int dcmi_get_card_list(int* card_num, int* card_list, int /*list_len*/) { return (*card_num = 1), (*card_list = 5), 0; }
int dcmi_get_device_num_in_card(int card_id, int* device_num) {
  return (*device_num = card_id == 5 ? stand_in::kDevices : 0), 0;
}
int dcmi_get_device_logic_id(int* device_logic_id, int /*card_id*/, int device_id) {
  return (*device_logic_id = device_id), 0;
}

int dcmi_get_device_utilization_rate(int /*card_id*/, int /*device_id*/, int input_type, unsigned* utilization_rate) {
  return (*utilization_rate = input_type == 2 ? stand_in::kBusy : 0), 0;
}

int dcmi_get_device_hbm_info(int /*card_id*/, int device_id, dcmi_hbm_info* hbm_info) {
  return (*hbm_info = {stand_in::kTotal >> 20, 0, stand_in::used_of(device_id) >> 20, 0, 0}), 0;
}

// As the real one, it ignores the room that it is told of.
int dcmi_get_device_resource_info(int /*card_id*/, int device_id, dcmi_proc_mem_info* proc_info, int* proc_num) {
  *proc_num = 0;
  for (const auto& [pid, bytes] : stand_in::uses_of(device_id))
    proc_info[(*proc_num)++] = {static_cast<int>(pid), bytes};
  return 0;
}
}
