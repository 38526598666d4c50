// The device drivers. The runtime binds a back end to each row, and memtrace-devices a monitor to each that names one.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/layout/words.h"

namespace memtrace::layout {

enum class Driver : std::uint8_t { cuda, ascend, hip, opencl, level_zero };

struct DriverFacts {
  Driver driver;
  const char* name;  // in job files and in --devices
  Words aliases{};
  const char* component;                      // of its libraries' frames
  std::array<const char*, 3> marker_symbols;  // a library that defines one of these is the driver's
  const char* monitor = nullptr;              // the vendor's library that gives a device's totals
  const char* tool = nullptr;                 // the vendor's command that shows them
};

inline constexpr std::array kDrivers{
    DriverFacts{.driver = Driver::cuda,
                .name = "cuda",
                .component = "cuda",
                .marker_symbols = {"cuInit", "cuptiSubscribe"},
                .monitor = "NVML",
                .tool = "nvidia-smi"},
    DriverFacts{.driver = Driver::ascend,
                .name = "ascend",
                .aliases = "cann",
                .component = "cann",
                .marker_symbols = {"aclrtMalloc", "acldvppMalloc", "hi_mpi_dvpp_malloc"},
                .monitor = "DCMI",
                .tool = "npu-smi"},
    DriverFacts{.driver = Driver::hip,
                .name = "hip",
                .aliases = "rocm",
                .component = "hip",
                .marker_symbols = {"hipMalloc", "hsa_memory_allocate"},
                .monitor = "ROCm SMI",
                .tool = "rocm-smi"},
    DriverFacts{
        .driver = Driver::opencl, .name = "opencl", .component = "opencl", .marker_symbols = {"clCreateBuffer"}},
    DriverFacts{.driver = Driver::level_zero,
                .name = "level_zero",
                .aliases = "level-zero levelzero l0 xpu",
                .component = "level_zero",
                .marker_symbols = {"zeMemAllocDevice"},
                .monitor = "Level Zero Sysman",
                .tool = "xpu-smi"},
};

// Whether a table has one row for each driver, in their order.
template <typename Rows>
constexpr bool follows_drivers(const Rows& rows) {
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (rows[index].driver != static_cast<Driver>(index)) return false;
  }
  return rows.size() == kDrivers.size();
}
static_assert(follows_drivers(kDrivers));

constexpr const DriverFacts& facts_of(Driver driver) { return kDrivers[static_cast<std::size_t>(driver)]; }

constexpr bool is_driver_component(std::string_view component) {
  return std::ranges::any_of(kDrivers, [component](const DriverFacts& facts) { return facts.component == component; });
}

constexpr std::uint32_t bit_of(Driver driver) { return 1U << static_cast<unsigned>(driver); }
constexpr std::uint32_t kAllDrivers = (1U << kDrivers.size()) - 1;

}  // namespace memtrace::layout
