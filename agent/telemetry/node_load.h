// A node's CPU, memory and network, and every process on it.
#pragma once

#include "agent/history/rank_record.h"
#include "share/lib/os/descriptor.h"
#include "share/lib/os/files.h"

namespace memtrace::agent {

class NodeLoad {
 public:
  // `root` is where /proc and /sys are.
  NodeLoad(const wire::Settings& settings, RankRecord& record, const fs::path& root = "/");

  void read(double now_s);
  // Puts the processes into the tables.
  void publish();

 private:
  struct Seen {
    NodeProcess row;
    double first_cpu_s;
  };

  void read_cpu(double now_s);
  void read_memory(double now_s);
  void read_network(double now_s);
  void read_processes(double now_s);
  void read_process(const std::string& pid, double now_s);

  const wire::Settings& settings_;
  RankRecord& record_;
  fs::path root_;
  os::Descriptor cpu_;
  os::Descriptor memory_;
  os::Descriptor network_;
  std::array<double, 7> ticks_{};
  std::vector<std::string> interfaces_;
  std::map<std::pair<std::int64_t, std::int64_t>, Seen> processes_;  // by pid and start
  double last_scan_s_ = 0;
  double next_scan_s_ = 0;
  int scans_ = 0;
};

}  // namespace memtrace::agent
