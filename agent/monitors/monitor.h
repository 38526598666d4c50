// One interface to the vendors' management libraries. Each is opened at run time, and the little that is needed of it
// is declared beside its use, so that every build has them all. The stand-ins in tests/devices use the vendors'
// headers.
#pragma once

#include <functional>
#include <stdexcept>

#include "share/lib/protocol/wire.pb.h"

namespace memtrace::agent {

// Adds every device. A figure that one does not give is left out. Throws MonitorError.
using Monitor = std::function<void(wire::DeviceReadings&)>;

Monitor open_nvml();
Monitor open_dcmi();
Monitor open_rocm_smi();
Monitor open_sysman();

struct MonitorError : std::runtime_error {
  explicit MonitorError(const std::string& problem, bool absent = false)
      : std::runtime_error(problem), is_absent(absent) {}
  bool is_absent;  // the node has no such driver
};

class VendorLibrary {
 public:
  // The first of these that can be loaded.
  explicit VendorLibrary(std::initializer_list<const char*> files);

  // Returns the function's status, or kMissing if the library is too old to have it.
  static constexpr int kMissing = -1;
  template <typename... Arguments>
  int operator()(const char* name, Arguments... arguments) const {
    auto* function = reinterpret_cast<int (*)(Arguments...)>(find(name));
    return function == nullptr ? kMissing : function(arguments...);
  }

  // The same, and throws unless the status is 0. A library that fails to start has, as a rule, no device.
  template <typename... Arguments>
  void require(const char* name, Arguments... arguments) const {
    check(name, (*this)(name, arguments...));
  }

 private:
  [[nodiscard]] void* find(const char* name) const;
  static void check(std::string_view name, int status);

  void* handle_ = nullptr;
};

}  // namespace memtrace::agent
