// The rows of tables.h that are about the host's load.
#pragma once

#include "share/lib/profile/columns.h"

namespace memtrace {

// A figure that was read again and again. Those of a rate are weighted by time.
struct Gauge {
  static constexpr const char* kTable = "gauges";
  std::string name{};
  std::string subject{};  // the device or interface that it is of
  std::string unit{};
  Moment from_s{};
  Moment to_s{};
  std::int64_t count = 0;
  double mean = 0;
  double min = 0;
  double max = 0;
  double last = 0;
  double p98 = 0;  // of the readings that were not 0
  bool operator==(const Gauge&) const = default;
  void columns(auto column) {
    column("name", name);
    column("subject", subject);
    column("unit", unit);
    column("from_s", from_s);
    column("to_s", to_s);
    column("count", count);
    column("mean", mean);
    column("min", min);
    column("max", max);
    column("last", last);
    column("p98", p98);
  }
};

// Holds until the gauge's next sample.
struct GaugeSample {
  static constexpr const char* kTable = "gauge_samples";
  std::int64_t gauge = 0;  // counted within its rank
  Moment time_s{};
  double min = 0;
  double mean = 0;
  double max = 0;
  bool operator==(const GaugeSample&) const = default;
  void columns(auto column) {
    column("gauge", gauge);
    column("time_s", time_s);
    column("min", min);
    column("mean", mean);
    column("max", max);
  }
};

// Any process on the node. Its sizes are its largest.
struct NodeProcess {
  static constexpr const char* kTable = "node_processes";
  std::int64_t pid = 0;
  std::string command{};
  Moment from_s{};
  Moment to_s{};
  Duration cpu_s{};  // between those two
  Bytes virtual_size = 0;
  Bytes resident = 0;
  Bytes shared = 0;
  bool operator==(const NodeProcess&) const = default;
  void columns(auto column) {
    column("pid", pid);
    column("command", command);
    column("from_s", from_s);
    column("to_s", to_s);
    column("cpu_s", cpu_s);
    column("virtual_size", virtual_size, kBytes);
    column("resident", resident, kBytes);
    column("shared", shared, kBytes);
  }
};

// One thread's calls of one function of the operating system.
struct OsCalls {
  static constexpr const char* kTable = "os_calls";
  static constexpr Summing kSumming{Summing::by_columns};
  std::int64_t thread = 0;  // 0 for the threads beyond the limit, and in a sum of processes
  std::string call{};
  std::int64_t count = 0;
  Duration total_s{};
  Duration least_s{};
  Duration greatest_s{};
  bool operator==(const OsCalls&) const = default;
  void columns(auto column) {
    column("thread", thread, Sum::zero);
    column("call", call, Sum::key);
    column("count", count, Sum::add);
    column("total_s", total_s, Sum::add);
    column("least_s", least_s, Sum::least);
    column("greatest_s", greatest_s, Sum::most);
  }
};

// One of the longest of those calls.
struct SlowCall {
  static constexpr const char* kTable = "slow_calls";
  static constexpr Summing kSumming{Summing::greatest, 256};
  std::int64_t thread = 0;
  std::string call{};
  Moment time_s{};
  Duration seconds{};
  bool operator==(const SlowCall&) const = default;
  void columns(auto column) {
    column("thread", thread);
    column("call", call);
    column("time_s", time_s);
    column("seconds", seconds, Sum::rank);
  }
};

}  // namespace memtrace
