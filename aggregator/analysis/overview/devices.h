// Each device of a job's nodes: what the job's own calls hold there, joined with what its driver counts.
#pragma once

#include "aggregator/model/job.h"

namespace memtrace::analysis {

// One process on a device.
struct Tenant {
  std::int64_t pid = 0;
  std::string_view command;
  std::optional<int> rank;       // null for another job's
  std::optional<Bytes> counted;  // by the driver, at its last reading of the process
  std::optional<Bytes> counted_peak;
  double counted_s = 0;
  Bytes live = 0;  // by its own calls, at its end
  Bytes peak = 0;
};

// It refers to the job.
struct DeviceOverview {
  std::string_view host;
  std::string_view id;
  std::string_view driver;
  std::string_view name;
  std::optional<std::int64_t> index;  // unknown without a monitor, as are the next three
  std::optional<std::int64_t> part;   // a MIG slice or a tile of the card that has this index
  std::optional<Bytes> used;          // by everyone, at the last reading
  std::optional<Bytes> peak;
  std::optional<Bytes> total;
  std::vector<int> ranks;
  // False if the driver's pids are another namespace's, so that only the job's own calls are known of each process.
  bool has_counts = false;
  std::vector<Tenant> tenants;  // the largest first

  // Summed over the job's processes, each at its own peak.
  [[nodiscard]] Bytes asked() const;
  // What the driver counts for them beyond that: contexts, code, pools' reserves, and memory from before an attach.
  [[nodiscard]] std::optional<Bytes> unexplained() const;
  [[nodiscard]] std::string label() const;
};

std::vector<DeviceOverview> devices_of(const Job& job);

// Of the ranks that all use one of their node's devices, while another stands idle.
std::optional<std::string> crowding_warning(const std::vector<DeviceOverview>& devices);

}  // namespace memtrace::analysis
