// The host's load beside a job: its gauges, the node's processes, and the calls to the operating system.
#pragma once

#include "aggregator/model/job.h"

namespace memtrace::analysis {

// A gauge of a rank or, joined over the agents that took turns at it, of a node.
struct Reading {
  std::string_view host;
  std::optional<int> rank;
  Gauge gauge;
  std::vector<GaugeSample> samples;

  // Of a rate: all that was counted.
  [[nodiscard]] double total() const { return gauge.mean * (gauge.to_s - gauge.from_s); }
};

struct HostProcess {
  std::string_view host;
  NodeProcess process;

  // 100 is one core. Null if it was seen only once.
  [[nodiscard]] std::optional<double> cpu_percent() const {
    const double seen_s = process.to_s - process.from_s;
    return seen_s > 0 ? std::optional(100 * process.cpu_s / seen_s) : std::nullopt;
  }
};

template <typename Row>
struct OfProcess {
  int rank;
  std::int64_t pid;
  const Row* row;
};

// It refers to the job.
struct HostLoad {
  std::vector<Reading> readings;                // the devices' too; an interface that stayed idle is left out
  std::vector<HostProcess> processes;           // the busiest first
  std::vector<OfProcess<OsCalls>> os_calls;     // the longest in all first
  std::vector<OfProcess<SlowCall>> slow_calls;  // the longest first

  // Of a node. Null if it was not read.
  [[nodiscard]] const Reading* find(std::string_view host, std::string_view name, std::string_view subject = "") const;
  [[nodiscard]] const Reading* find(int rank, std::string_view name) const;

  std::map<std::tuple<std::string_view, int, std::string_view, std::string_view>, std::size_t> index;
};

HostLoad load_of(const Job& job);

}  // namespace memtrace::analysis
