// A rank's record, as an agent would keep it, of a program that does not exist: the same code on every rank, with
// figures of its own. An address is its own line.
#pragma once

#include <random>

#include "agent/history/climbs.h"
#include "agent/history/level_history.h"
#include "agent/history/likeness.h"
#include "agent/history/stack_history.h"

namespace memtrace::simulated {

constexpr const char* kModuleId = "5151";
constexpr Bytes kNodeLimit = Bytes{64} << 30;
constexpr int kUsualLines = 3000;
constexpr int kSlowLine = 4711;
constexpr int kFillingLine = 4712;
constexpr int kSuddenLine = 4713;

inline int ranks_on_node(int ranks) { return protocol::has_outlines(ranks) ? 125 : 32; }

class Rank {
 public:
  // By its seed, it is of one of three sizes.
  // Times are seconds since `started_s`, which is by the node's clock.
  Rank(int seed, int ranks, double started_s);

  void leak(int line, double from_s, double bytes_per_s);
  void advance(double to_s, int readings);
  // From a line that it has never used before, with its node's other ranks.
  void fill(Bytes bytes, double time_s, const std::vector<Danger>& dangers);
  void end() { record_.facts.end = process_->facts.end = {EndKind::exit, 0}; }

  [[nodiscard]] agent::Likeness likeness() const { return likeness_; }
  [[nodiscard]] wire::Update brief() const;

  struct Updates {
    std::string whole;
    std::string changes;  // since the last call
    std::string outline;
  };
  Updates take_updates();

 private:
  void allocate(Usage& usage, int largest);
  Usage& usage_at(int line);
  void take_reading(double time_s, Bytes resident);

  int ranks_;
  Bytes size_;
  std::mt19937 random_;
  agent::RankRecord record_;
  agent::ProcessRecord* process_;
  agent::StackHistory history_;
  agent::LevelHistory levels_;
  agent::Climbs climbs_;
  agent::LikenessGauge gauge_;
  agent::Likeness likeness_;
  int leaking_line_ = 0;
  double leak_from_s_ = 0;
  double leak_per_s_ = 0;
};

}  // namespace memtrace::simulated
