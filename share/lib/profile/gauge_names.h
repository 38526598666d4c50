// The names of the gauges. Those that begin with node_, net_ or device_ are of a node, and the rest of a rank.
#pragma once

#include <array>
#include <string_view>

namespace memtrace::gauge {

constexpr std::string_view kPercent = "%";
constexpr std::string_view kInBytes = "bytes";
constexpr std::string_view kPerSecond = "bytes/s";
constexpr std::string_view kNumber = "count";

constexpr std::string_view kCpu = "cpu";  // 100 is one core
constexpr std::string_view kCores = "cores";
constexpr std::string_view kMemory = "memory";
constexpr std::string_view kNodeCores = "node_cores";
constexpr std::string_view kReceived = "net_received";
constexpr std::string_view kSent = "net_sent";
constexpr std::string_view kLinkSpeed = "net_speed";
constexpr std::string_view kDeviceUsed = "device_used";
constexpr std::string_view kDeviceBusy = "device_busy";
constexpr std::string_view kDeviceProcess = "device_process";  // its subject is the device, a space and the pid

struct Field {
  std::string_view name;
  std::string_view kernel_name;
};
inline constexpr std::array<Field, 4> kIo{
    {{"disk_read", "read_bytes"}, {"disk_written", "write_bytes"}, {"io_read", "rchar"}, {"io_written", "wchar"}}};
inline constexpr std::array<Field, 10> kNodeMemory{{{"node_mem_total", "MemTotal"},
                                                    {"node_mem_free", "MemFree"},
                                                    {"node_mem_available", "MemAvailable"},
                                                    {"node_mem_buffers", "Buffers"},
                                                    {"node_mem_cached", "Cached"},
                                                    {"node_mem_shared", "Shmem"},
                                                    {"node_mem_commit_limit", "CommitLimit"},
                                                    {"node_mem_committed", "Committed_AS"},
                                                    {"node_huge_pages_total", "HugePages_Total"},
                                                    {"node_huge_pages_free", "HugePages_Free"}}};
// 100 is all cores.
inline constexpr std::array<std::string_view, 7> kNodeCpu{"node_cpu_user",   "node_cpu_system", "node_cpu_idle",
                                                          "node_cpu_iowait", "node_cpu_irq",    "node_cpu_softirq",
                                                          "node_cpu_steal"};

constexpr bool is_of_node(std::string_view name) {
  return name.starts_with("node_") || name.starts_with("net_") || name.starts_with("device_");
}

}  // namespace memtrace::gauge
