// The part of a ledger that follows accelerators. Stacks are indexes into the ledger's own.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/layout/drivers.h"

namespace memtrace::layout {

enum class Direction : std::uint8_t { host_to_host, host_to_device, device_to_host, device_to_device, unknown };
inline constexpr std::array kDirectionNames{"host_to_host", "host_to_device", "device_to_host", "device_to_device",
                                            "unknown"};

constexpr std::uint32_t kMaxDeviceSums = 1U << 16;

// Unused while `id` is empty.
struct Device {
  Driver driver;
  std::array<char, 79> id;  // the same in every process of a node, however they number their devices
  std::array<char, 80> name;
  std::int64_t total;  // 0 if unknown
  std::int64_t live;   // without managed memory, which may lie elsewhere
  std::int64_t peak;
};

// What one stack holds on one device.
struct DeviceShare {
  std::uint32_t stack;
  std::uint32_t device;
  std::int64_t live;
  std::int64_t peak;
};

struct CopySum {
  std::uint32_t stack;
  Direction direction;
  std::int64_t count;
  std::int64_t bytes;
  std::int64_t ns;
};

// One pointer of a call, and the block that it lies in.
struct Pointee {
  std::uint64_t address;  // 0 if the call has no such pointer
  std::uint64_t extent;
  std::uint64_t offset;
  std::uint64_t block_size;  // 0 for no known block
  std::uint32_t block_stack;
  std::uint32_t freed;

  [[nodiscard]] bool is_bad() const {
    return block_size != 0 && extent != 0 && (freed != 0 || offset > block_size || extent > block_size - offset);
  }
};

struct DeviceCall {
  std::int64_t began_ns;  // 0 in an unused slot
  std::int32_t thread;
  std::uint32_t stack;
  std::int64_t count;  // of a bad copy's repeats
  std::array<char, 48> name;
  std::array<Pointee, 2> ends;  // destination, source
};

// What the driver says that one of its own parts holds.
struct DriverComponent {
  std::array<char, 32> name;
  std::uint64_t bytes;
  std::uint64_t peak;
};
using DriverComponents = std::array<DriverComponent, 160>;

// A device as it was when it refused an allocation. Its `total` is 0 if the driver did not say.
struct DeviceState {
  std::int32_t number;  // its index plus one; 0 for none
  std::int64_t live;
  std::int64_t free;
  std::int64_t total;
};

struct DevicePages {
  std::array<Device, 64> devices;
  std::array<DeviceCall, 128> in_flight;
  std::array<DeviceCall, 32> bad_copies;
  std::uint32_t components_device;
  DriverComponents components;
};

}  // namespace memtrace::layout
