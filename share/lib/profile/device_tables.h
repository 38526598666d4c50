// The rows of tables.h that are about accelerators. A `device` is an id that is unique on its node.
#pragma once

#include "share/lib/profile/columns.h"

namespace memtrace {

// What a process's own calls hold on one device.
struct DeviceUse {
  static constexpr const char* kTable = "device_uses";
  static constexpr Summing kSumming{Summing::by_columns};
  std::string device{};
  std::string driver{};
  std::string name{};
  std::optional<Bytes> total{};
  Bytes live = 0;
  Bytes peak = 0;
  bool operator==(const DeviceUse&) const = default;
  void columns(auto column) {
    column("device", device, Sum::key);
    column("driver", driver, Sum::key);
    column("name", name, Sum::first);
    column("total", total, kBytes, Sum::most);
    column("live", live, kBytes, Sum::zero);
    column("peak", peak, kBytes, Sum::most);
  }
};

// What one stack holds on one device. Its peak is its own.
struct DeviceShare {
  static constexpr const char* kTable = "device_shares";
  static constexpr Summing kSumming{Summing::by_columns};
  std::string device{};
  FrameId stack = kRootFrame;
  MemoryKind kind = MemoryKind::device;
  Bytes live = 0;
  Bytes peak = 0;
  bool operator==(const DeviceShare&) const = default;
  void columns(auto column) {
    column("device", device, Sum::key);
    column("stack", stack, Sum::key);
    column("kind", kind, Sum::key);
    column("live", live, kBytes, Sum::zero);
    column("peak", peak, kBytes, Sum::most);
  }
};

// What a driver says that one of its own parts holds.
struct DriverComponent {
  static constexpr const char* kTable = "driver_components";
  static constexpr Summing kSumming{Summing::by_columns};
  std::string device{};
  std::string name{};
  Bytes bytes = 0;
  Bytes peak = 0;
  bool operator==(const DriverComponent&) const = default;
  void columns(auto column) {
    column("device", device, Sum::key);
    column("name", name, Sum::key);
    column("bytes", bytes, kBytes, Sum::zero);
    column("peak", peak, kBytes, Sum::most);
  }
};

// The copies of one stack in one direction.
struct Copies {
  static constexpr const char* kTable = "copies";
  static constexpr Summing kSumming{Summing::by_columns};
  FrameId stack = kRootFrame;
  std::string direction{};
  std::int64_t count = 0;
  Bytes bytes = 0;
  Duration seconds{};  // inside the calls
  bool operator==(const Copies&) const = default;
  void columns(auto column) {
    column("stack", stack, Sum::key);
    column("direction", direction, Sum::key);
    column("count", count, Sum::add);
    column("bytes", bytes, kBytes, Sum::add);
    column("seconds", seconds, Sum::add);
  }
};

// One pointer of a device call that is a bad copy, or has not returned. A call without any has one row too.
struct CallEnd {
  static constexpr const char* kTable = "device_calls";
  static constexpr Summing kSumming{Summing::of_latest};
  std::int64_t number = 0;  // the rows of one call share it
  bool is_pending = false;
  std::string call{};
  FrameId stack = kRootFrame;
  std::int64_t thread = 0;
  Moment time_s{};
  std::int64_t count = 0;  // of a bad copy's repeats
  std::string role{};      // destination, source or pointer; empty for none
  std::int64_t address = 0;
  Bytes extent = 0;
  std::optional<Bytes> block_size{};  // unknown for no known block
  Bytes offset = 0;
  FrameId block_stack = kRootFrame;
  MemoryKind block_kind = MemoryKind::device;
  bool is_freed = false;
  bool operator==(const CallEnd&) const = default;
  void columns(auto column) {
    column("number", number);
    column("is_pending", is_pending);
    column("call", call);
    column("stack", stack);
    column("thread", thread);
    column("time_s", time_s);
    column("count", count);
    column("role", role);
    column("address", address);
    column("extent", extent, kBytes);
    column("block_size", block_size, kBytes);
    column("offset", offset, kBytes);
    column("block_stack", block_stack);
    column("block_kind", block_kind);
    column("is_freed", is_freed);
  }
};

// A device as its driver's monitor tells of it.
struct NodeDevice {
  static constexpr const char* kTable = "devices";
  std::string device{};
  std::int64_t index = 0;
  std::string driver{};
  std::string name{};
  std::optional<Bytes> total{};
  std::optional<Bytes> used{};  // at the last reading
  std::optional<Bytes> peak{};
  std::optional<std::int64_t> part{};  // of the card that has this index: a MIG slice or a tile
  bool operator==(const NodeDevice&) const = default;
  void columns(auto column) {
    column("device", device);
    column("index", index);
    column("driver", driver);
    column("name", name);
    column("total", total, kBytes);
    column("used", used, kBytes);
    column("peak", peak, kBytes);
    column("part", part, Since{2});
  }
};

// Any job's process on a device, as that monitor tells of it.
struct DeviceProcess {
  static constexpr const char* kTable = "device_processes";
  std::string device{};
  std::int64_t pid = 0;
  std::string command{};  // empty if no process that we can see has that pid
  Moment last_s{};
  std::optional<Bytes> used{};  // then
  std::optional<Bytes> peak{};
  bool operator==(const DeviceProcess&) const = default;
  void columns(auto column) {
    column("device", device);
    column("pid", pid);
    column("command", command);
    column("last_s", last_s);
    column("used", used, kBytes);
    column("peak", peak, kBytes);
  }
};

}  // namespace memtrace
