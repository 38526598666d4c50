#include <fmt/core.h>

#include "agent/monitors/monitor.h"

namespace memtrace::agent {
namespace {
namespace nvml {

constexpr int kInsufficientSize = 7;
constexpr std::uint64_t kNotAvailable = ~0ULL;

struct PciInfo {
  std::array<char, 16> old_bus_id;
  unsigned domain;
  unsigned bus;
  unsigned device;
  std::array<unsigned, 2> ids;
  std::array<char, 32> bus_id;
};

struct Memory {
  std::uint64_t total;
  std::uint64_t free;
  std::uint64_t used;
};

// Unlike the first version, it does not count what the firmware reserves as used.
struct MemoryV2 {
  unsigned version = sizeof(MemoryV2) | 2U << 24;
  std::uint64_t total = 0;
  std::uint64_t reserved = 0;
  std::uint64_t free = 0;
  std::uint64_t used = 0;
};

struct Process {
  unsigned pid;
  std::uint64_t used;
  std::array<unsigned, 2> mig_instance;
};

void add_processes(const VendorLibrary& library, const char* function, void* handle,
                   wire::DeviceReadings::Device& device) {
  std::vector<Process> processes(64);
  unsigned count = processes.size();
  int status = library(function, handle, &count, processes.data());
  for (int attempt = 0; status == kInsufficientSize && attempt < 4; ++attempt) {
    processes.resize(count *= 2);  // more may come meanwhile
    status = library(function, handle, &count, processes.data());
  }
  processes.resize(status == 0 ? std::min<std::size_t>(count, processes.size()) : 0);
  for (const Process& process : processes) {
    const auto pid = static_cast<int>(process.pid);
    if (std::ranges::count(device.processes(), pid, &wire::DeviceReadings::Process::pid) != 0) continue;
    auto& entry = *device.add_processes();
    entry.set_pid(pid);
    if (process.used != kNotAvailable) entry.set_used(static_cast<std::int64_t>(process.used));
  }
}

wire::DeviceReadings::Device& add_device(const VendorLibrary& library, void* handle, const std::string& id,
                                         unsigned index, wire::DeviceReadings& readings) {
  auto& device = *readings.add_devices();
  device.set_id(id);
  device.set_index(static_cast<int>(index));
  if (std::array<char, 97> name{}; library("nvmlDeviceGetName", handle, name.data(), 96U) == 0)
    device.set_name(name.data());
  const auto set_memory = [&](std::uint64_t total, std::uint64_t used) {
    device.set_total(static_cast<std::int64_t>(total));
    device.set_used(static_cast<std::int64_t>(used));
  };
  if (MemoryV2 memory; library("nvmlDeviceGetMemoryInfo_v2", handle, &memory) == 0) {
    set_memory(memory.total - memory.reserved, memory.used);
  } else if (Memory old{}; library("nvmlDeviceGetMemoryInfo", handle, &old) == 0) {
    set_memory(old.total, old.used);
  }
  if (std::array<unsigned, 2> rates{}; library("nvmlDeviceGetUtilizationRates", handle, rates.data()) == 0)
    device.set_busy_percent(rates[0]);
  add_processes(library, "nvmlDeviceGetComputeRunningProcesses_v2", handle, device);
  add_processes(library, "nvmlDeviceGetGraphicsRunningProcesses_v2", handle, device);
  return device;
}

// Under MIG no process uses the card itself, and its figures need privilege. Its slices may have gaps between them.
void add_slices(const VendorLibrary& library, void* card, unsigned index, wire::DeviceReadings& readings) {
  unsigned most = 0;
  library("nvmlDeviceGetMaxMigDeviceCount", card, &most);
  for (unsigned part = 0; part < most; ++part) {
    void* slice = nullptr;
    std::array<char, 97> uuid{};
    if (library("nvmlDeviceGetMigDeviceHandleByIndex", card, part, &slice) == 0 &&
        library("nvmlDeviceGetUUID", slice, uuid.data(), 96U) == 0)
      add_device(library, slice, uuid.data(), index, readings).set_part(static_cast<int>(part));
  }
}

void add_card(const VendorLibrary& library, unsigned index, wire::DeviceReadings& readings) {
  void* card = nullptr;
  if (library("nvmlDeviceGetHandleByIndex_v2", index, &card) != 0) return;
  unsigned is_sliced = 0;
  if (unsigned pending = 0; library("nvmlDeviceGetMigMode", card, &is_sliced, &pending) == 0 && is_sliced != 0)
    return add_slices(library, card, index, readings);
  if (PciInfo pci{}; library("nvmlDeviceGetPciInfo_v3", card, &pci) == 0)
    add_device(library, card, fmt::format("{:04x}:{:02x}:{:02x}.0", pci.domain, pci.bus, pci.device), index, readings);
}

}  // namespace nvml
}  // namespace

Monitor open_nvml() {
  const VendorLibrary library({"libnvidia-ml.so.1"});
  library.require("nvmlInit_v2");
  return [library](wire::DeviceReadings& readings) {
    unsigned count = 0;
    library.require("nvmlDeviceGetCount_v2", &count);
    for (unsigned index = 0; index < count; ++index) nvml::add_card(library, index, readings);
  };
}

}  // namespace memtrace::agent
