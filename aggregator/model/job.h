// One job's whole profile: what the aggregator builds, the job file stores, and every analysis reads.
// Times are seconds since rank 0 started.
#pragma once

#include <memory>
#include <unordered_map>

#include "share/lib/profile/facts.h"

namespace memtrace {

// Holds until the next sample's time.
struct Sample {
  Moment time_s{};
  Bytes min = 0;
  Bytes max = 0;
  bool operator==(const Sample&) const = default;
};

struct History {
  double step_s = 0;
  std::vector<Sample> samples;
  bool operator==(const History&) const = default;
};

struct Process {
  ProcessFacts facts;
  std::vector<Usage> usage;
  std::map<SeriesKey, History> series;
  ProcessTables tables{};
};

struct Rank {
  RankFacts facts;
  std::string host;
  bool end_delivered = false;  // its agent saw it end, and delivered that
  History tree_pss;
  std::map<ProcessId, Process> processes;
  RankTables tables{};
  // See outlines.h. It is found when the file is read.
  struct Model {
    int number;
    std::shared_ptr<const Rank> rank;
  };
  std::optional<Model> model{};
  std::int64_t stands_for = 1;  // itself, and the outlines whose model it is

  [[nodiscard]] bool is_outline() const { return processes.empty() && facts.outlined_pid; }
  [[nodiscard]] std::int64_t pid() const { return facts.outlined_pid.value_or(main().facts.pid); }
  // The rank whose processes are shown as this one's: itself, or an outline's model.
  [[nodiscard]] const Rank& shown() const { return is_outline() && model ? *model->rank : *this; }
  // Of those, the one that called MPI_Init or, without one, the one that the launcher started.
  [[nodiscard]] const Process& main() const;
  // All zero or unknown if they were never read.
  [[nodiscard]] const Limits& limits() const;
};

struct Node {
  std::optional<Bytes> memory;
};

struct Job {
  JobFacts facts;
  bool finished = false;  // the collection, whatever became of the job
  std::map<std::string, Node> nodes;
  std::map<int, Rank> ranks;
  CallTree tree;
  std::unordered_map<LocationId, std::vector<Symbol>> symbols;  // inlined functions first
  std::map<ModuleIndex, std::string> module_problems;           // why a module lacks names or lines
  std::vector<std::string> warnings;
};

}  // namespace memtrace
