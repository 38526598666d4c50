// Level Zero's Sysman. The tiles of a card are devices of their own, unless the job has asked for whole cards.
#include <fmt/core.h>

#include <cstdlib>

#include "agent/monitors/monitor.h"
#include "runtime/layout/level_zero.h"
#include "share/lib/os/process.h"

namespace memtrace::agent {
namespace {
namespace zes {

using layout::ze::Tag;

struct Card {
  Tag tag{1};
  layout::ze::DeviceProperties core;
  std::uint32_t tiles = 0;
  std::array<std::array<char, 64>, 6> names{};
};

struct Tile {
  Tag tag{0x20004};
  std::uint32_t number = 0;
  layout::Uuid uuid{};
};

struct Module {
  Tag tag{0xb};
  std::uint32_t type = 0;
  std::uint8_t is_on_tile = 0;
  std::uint32_t tile = 0;
  std::array<std::uint32_t, 5> rest{};
};

struct ModuleState {
  Tag tag{0x1e};
  std::uint32_t health = 0;
  std::int64_t free = 0;
  std::int64_t size = 0;
};

struct Process {
  Tag tag{0x16};
  std::int32_t pid = 0;
  std::int64_t used = 0;
  std::array<std::uint64_t, 2> rest{};
};

// Every list is asked for twice, the first time for its length.
template <typename Item, typename... Owner>
std::vector<Item> list(const VendorLibrary& library, const char* function, Owner... owner) {
  std::uint32_t count = 0;
  if (library(function, owner..., &count, nullptr) != 0) return {};
  std::vector<Item> items(count += 16);  // more processes may come meanwhile
  const bool is_filled = library(function, owner..., &count, items.data()) == 0;
  items.resize(is_filled ? std::min<std::size_t>(count, items.size()) : 0);
  return items;
}

void add_memory(const VendorLibrary& library, void* card, wire::DeviceReadings::Device& device) {
  for (void* handle : list<void*>(library, "zesDeviceEnumMemoryModules", card)) {
    Module module;
    ModuleState state;
    if (library("zesMemoryGetProperties", handle, &module) != 0 || library("zesMemoryGetState", handle, &state) != 0 ||
        (device.has_part() && module.tile != static_cast<std::uint32_t>(device.part())))
      continue;
    device.set_total(device.total() + state.size);
    device.set_used(device.used() + state.size - state.free);
  }
}

void add_card(const VendorLibrary& library, void* handle, int index, bool as_tiles, wire::DeviceReadings& readings) {
  Card card;
  if (library("zesDeviceGetProperties", handle, &card) != 0) return;
  const auto add = [&](const layout::Uuid& uuid) -> auto& {
    auto& device = *readings.add_devices();
    device.set_id(layout::text_of(uuid).data());
    device.set_index(index);
    device.set_name(fmt::format("{:.255}", card.core.name.data()));
    return device;
  };
  const auto tiles = as_tiles ? list<Tile>(library, "zesDeviceGetSubDevicePropertiesExp", handle) : std::vector<Tile>();
  if (tiles.size() > 1) {  // processes are counted only for a whole card
    for (const Tile& tile : tiles) {
      auto& device = add(tile.uuid);
      device.set_part(static_cast<int>(tile.number));
      add_memory(library, handle, device);
    }
    return;
  }
  auto& device = add(card.core.uuid);
  add_memory(library, handle, device);
  for (const Process& process : list<Process>(library, "zesDeviceProcessesGetState", handle)) {
    if (process.pid == getpid()) continue;
    auto& entry = *device.add_processes();
    entry.set_pid(process.pid);
    entry.set_used(process.used);
  }
}

}  // namespace zes
}  // namespace

Monitor open_sysman() {
  const bool as_tiles = os::environment_value("ZE_FLAT_DEVICE_HIERARCHY") != "COMPOSITE" ||
                        os::environment_value("ZE_AFFINITY_MASK").value_or("").find('.') != std::string::npos;
  // These are one rank's, and the monitor serves the node.
  unsetenv("ZE_AFFINITY_MASK");
  unsetenv("ZES_ENABLE_SYSMAN");
  setenv("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE", 1);
  const VendorLibrary library({"libze_loader.so.1"});
  // Before version 1.5, Sysman starts with the rest and has its handles.
  const bool is_apart = library("zesInit", 0U) == 0;
  if (!is_apart) {
    constexpr unsigned kGpusOnly = 1;
    setenv("ZES_ENABLE_SYSMAN", "1", 1);
    library.require("zeInit", kGpusOnly);
  }
  return [=](wire::DeviceReadings& readings) {
    int index = 0;
    for (void* driver : zes::list<void*>(library, is_apart ? "zesDriverGet" : "zeDriverGet")) {
      for (void* card : zes::list<void*>(library, is_apart ? "zesDeviceGet" : "zeDeviceGet", driver))
        zes::add_card(library, card, index++, as_tiles, readings);
    }
  };
}

}  // namespace memtrace::agent
