#include <fmt/core.h>

#include <span>

#include "agent/monitors/monitor.h"

namespace memtrace::agent {
namespace {
namespace rsmi {

constexpr int kVram = 0;

struct Process {
  std::uint32_t pid;
  std::uint32_t address_space;
  std::uint64_t used;
  std::uint64_t copy_time;
  std::uint32_t occupancy;
};

void add_device(const VendorLibrary& library, std::uint32_t index, wire::DeviceReadings::Device& device) {
  std::uint64_t pci = 0;
  library.require("rsmi_dev_pci_id_get", index, &pci);
  device.set_id(fmt::format("{:04x}:{:02x}:{:02x}.{:x}", pci >> 32, pci >> 8 & 0xff, pci >> 3 & 0x1f, pci & 7));
  device.set_index(static_cast<int>(index));
  if (std::array<char, 257> name{}; library("rsmi_dev_name_get", index, name.data(), name.size() - 1) == 0)
    device.set_name(name.data());
  if (std::int64_t total = 0; library("rsmi_dev_memory_total_get", index, kVram, &total) == 0) device.set_total(total);
  if (std::int64_t used = 0; library("rsmi_dev_memory_usage_get", index, kVram, &used) == 0) device.set_used(used);
  if (std::uint32_t busy = 0; library("rsmi_dev_busy_percent_get", index, &busy) == 0) device.set_busy_percent(busy);
}

// An old library tells a process's memory only as a sum over its devices.
void add_process(const VendorLibrary& library, std::uint32_t pid, wire::DeviceReadings& readings) {
  std::vector<std::uint32_t> indexes(readings.devices_size());
  std::uint32_t count = indexes.size();
  if (library("rsmi_compute_process_gpus_get", pid, indexes.data(), &count) != 0 || count > indexes.size()) return;
  for (const std::uint32_t index : std::span(indexes).first(count)) {
    if (index >= indexes.size()) continue;
    auto& entry = *readings.mutable_devices(static_cast<int>(index))->add_processes();
    entry.set_pid(static_cast<int>(pid));
    Process process{};
    if (library("rsmi_compute_process_info_by_device_get", pid, index, &process) == 0 ||
        (count == 1 && library("rsmi_compute_process_info_by_pid_get", pid, &process) == 0))
      entry.set_used(static_cast<std::int64_t>(process.used));
  }
}

}  // namespace rsmi
}  // namespace

Monitor open_rocm_smi() {
  const VendorLibrary library({"librocm_smi64.so.1", "librocm_smi64.so", "/opt/rocm/lib/librocm_smi64.so"});
  library.require("rsmi_init", std::uint64_t{0});
  return [library](wire::DeviceReadings& readings) {
    std::uint32_t count = 0;
    library.require("rsmi_num_monitor_devices", &count);
    for (std::uint32_t index = 0; index < count; ++index) rsmi::add_device(library, index, *readings.add_devices());
    if (library("rsmi_compute_process_info_get", nullptr, &count) != 0) return;
    std::vector<rsmi::Process> processes(count += 16);  // more may come meanwhile
    if (library("rsmi_compute_process_info_get", processes.data(), &count) != 0) return;
    processes.resize(std::min<std::size_t>(count, processes.size()));
    for (const rsmi::Process& process : processes) rsmi::add_process(library, process.pid, readings);
  };
}

}  // namespace memtrace::agent
