#include <fmt/core.h>

#include "agent/monitors/monitor.h"

namespace memtrace::agent {
namespace {
namespace dcmi {

constexpr int kMaxCards = 64;
constexpr int kAiCore = 2;

// These two count in MiB.
struct Hbm {
  std::uint64_t size;
  unsigned frequency;
  std::uint64_t used;
  std::array<int, 2> rest;
};
struct Ddr {
  std::uint64_t size;
  std::uint64_t available;
  std::array<char, 128> rest;
};

struct Chip {
  std::array<char, 32> type;
  std::array<char, 32> name;
  std::array<char, 64> rest;
};

struct Process {
  int pid;
  std::uint64_t used;
};

void add_device(const VendorLibrary& library, int card, int chip, wire::DeviceReadings& readings) {
  int logical = 0;
  if (library("dcmi_get_device_logic_id", &logical, card, chip) != 0) return;
  auto& device = *readings.add_devices();
  device.set_id(fmt::format("npu{}", logical));
  device.set_index(logical);
  if (Chip facts{}; library("dcmi_get_device_chip_info", card, chip, &facts) == 0)
    device.set_name(fmt::format("{:.32} {:.32}", facts.type.data(), facts.name.data()));
  const auto set_memory = [&](std::uint64_t total, std::uint64_t used) {
    device.set_total(static_cast<std::int64_t>(total << 20));
    device.set_used(static_cast<std::int64_t>(used << 20));
  };
  if (Hbm hbm{}; library("dcmi_get_device_hbm_info", card, chip, &hbm) == 0 && hbm.size != 0) {
    set_memory(hbm.size, hbm.used);
  } else if (Ddr ddr{}; library("dcmi_get_device_memory_info_v3", card, chip, &ddr) == 0 && ddr.size >= ddr.available) {
    set_memory(ddr.size, ddr.size - ddr.available);
  }
  if (unsigned busy = 0; library("dcmi_get_device_utilization_rate", card, chip, kAiCore, &busy) == 0)
    device.set_busy_percent(busy);

  // It ignores the room that it is told of. Today's drivers write up to 64.
  std::vector<Process> processes(1024);
  auto count = static_cast<int>(processes.size());
  if (library("dcmi_get_device_resource_info", card, chip, processes.data(), &count) != 0) return;
  processes.resize(std::clamp<int>(count, 0, static_cast<int>(processes.size())));
  for (const Process& process : processes) {
    auto& entry = *device.add_processes();
    entry.set_pid(process.pid);
    entry.set_used(static_cast<std::int64_t>(process.used));
  }
}

}  // namespace dcmi
}  // namespace

Monitor open_dcmi() {
  const VendorLibrary library(
      {"libdcmi.so", "/usr/local/dcmi/libdcmi.so", "/usr/local/Ascend/driver/lib64/driver/libdcmi.so"});
  library.require("dcmi_init");
  return [library](wire::DeviceReadings& readings) {
    std::array<int, dcmi::kMaxCards> cards{};
    int count = 0;
    library.require("dcmi_get_card_list", &count, cards.data(), dcmi::kMaxCards);
    for (int index = 0; index < std::min(count, dcmi::kMaxCards); ++index) {
      int chips = 0;
      library("dcmi_get_device_num_in_card", cards[index], &chips);
      for (int chip = 0; chip < chips; ++chip) dcmi::add_device(library, cards[index], chip, readings);
    }
  };
}

}  // namespace memtrace::agent
