// One rank's agent: watches the rank until it ends, sees its data stored, and leads the node if no other does.
#pragma once

#include "agent/collect/limit_watch.h"
#include "agent/collect/rank_watch.h"
#include "agent/job/slurm.h"
#include "agent/job/spool.h"
#include "agent/node/leader.h"
#include "agent/rank/rank_stream.h"
#include "agent/rank/schedule.h"
#include "agent/telemetry/telemetry.h"

namespace memtrace {

class Agent {
 public:
  Agent(wire::Launch launch, Descriptor control, Descriptor job_lock, Descriptor rank_lock);

  void run();

 private:
  void watch_until_end();
  void take_reading(double now_s);
  void send_if_due(double now_s);
  void spool_if_due(double now_s);
  [[nodiscard]] double reading_interval_s(double now_s) const;
  [[nodiscard]] bool aggregator_is_storing(double now_s) const;
  void hear_supervisor();
  void obey(const wire::Order& order);
  void warn_now(const std::string& warning);
  wire::Outcome deliver();
  void announce(const wire::Outcome& outcome);
  void wait(
      double deadline_s, std::vector<zmq::pollitem_t> inputs,
      const std::function<double()>& chore = [] { return INFINITY; });

  wire::Launch launch_;
  JobFolder folder_;
  Descriptor rank_lock_;
  Descriptor supervisor_;
  Descriptor program_exit_;
  Board board_;
  RankWatch watch_;
  LimitWatch limits_;
  Telemetry telemetry_;
  SlurmJob slurm_;
  Schedule schedule_;
  Spool spool_;
  zmq::context_t context_;
  RankStream stream_;
  std::unique_ptr<Leader> leader_;
  std::optional<wire::ProgramEnded> ended_;
  wire::Answer last_answer_;
  Bytes tree_pss_ = 0;
  double next_send_s_ = 0;
  double next_spool_s_ = 0;
};

}  // namespace memtrace
