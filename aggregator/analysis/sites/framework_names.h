// What a framework calls a block, and which of the system's memory lies under it.
#pragma once

#include <compare>
#include <string_view>

namespace memtrace::analysis {

constexpr std::string_view kTorchComponent = "torch";

// Its texts belong to the job. All are empty for a block that is no framework's.
struct FrameworkName {
  std::string_view framework;
  std::string_view space;
  std::string_view label;

  auto operator<=>(const FrameworkName&) const = default;
  [[nodiscard]] bool empty() const { return framework.empty(); }
  // Kokkos has Host, CudaHostPinned, SYCLHostUSM and so on, and HBW.
  [[nodiscard]] bool is_on_device() const {
    return !space.empty() && space.find("Host") == std::string_view::npos && space != "HBW";
  }
};

}  // namespace memtrace::analysis
