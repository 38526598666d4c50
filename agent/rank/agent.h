// One rank's agent: watches the rank until it ends, sees its data stored, and leads the node if no other does.
#pragma once

#include "agent/node/leader.h"
#include "agent/rank/rank_stream.h"
#include "agent/rank/scans.h"
#include "agent/rank/schedule.h"
#include "agent/survey/surveyor.h"
#include "agent/telemetry/telemetry.h"
#include "agent/watch/danger_watch.h"
#include "agent/watch/limit_watch.h"
#include "agent/watch/rank_watch.h"
#include "share/lib/job/rescue.h"
#include "share/lib/job/slurm.h"
#include "share/lib/job/spool.h"

namespace memtrace::agent {

class Agent {
 public:
  Agent(wire::Launch launch, os::Descriptor control, os::Descriptor job_lock, os::Descriptor rank_lock);

  void run();

 private:
  void watch_until_end();
  void take_reading(double now_s, RankWatch::Depth depth = RankWatch::Depth::paced);
  void compare_with_node(double now_s);
  void heed_danger();
  void send_if_due(double now_s);
  void check_aggregators_release();
  void spool_if_due(double now_s);
  [[nodiscard]] double reading_interval_s(double now_s) const;
  [[nodiscard]] bool aggregator_is_storing(double now_s) const;
  void hear_supervisor();
  void obey(const wire::ControlRequest& request);
  bool has_scanned_for(const wire::ControlRequest& request);
  void warn_now(const std::string& warning);
  wire::Outcome deliver();
  void announce(const wire::Outcome& outcome);
  void wait(
      double deadline_s, std::vector<zmq::pollitem_t> inputs,
      const std::function<double()>& periodic_task = [] { return INFINITY; });

  wire::Launch launch_;
  job::JobFolder folder_;
  os::Descriptor rank_lock_;
  os::Descriptor supervisor_;
  os::Descriptor program_exit_;
  NodeSharedState shared_state_;
  os::Descriptor ledgers_;  // their folder, if it is in a container, whose path goes with the process
  RankWatch watch_;
  LimitWatch limits_;
  DangerWatch danger_;
  job::RescueSlot rescue_;
  Telemetry telemetry_;
  job::SlurmJob slurm_;
  Schedule schedule_;
  Scans scans_;
  Surveyor surveyor_{launch_, folder_.path(), watch_};
  job::Spool spool_;
  zmq::context_t context_;
  LikenessGauge likeness_;
  SendPace pace_{launch_.job().size(), launch_.started_s()};
  RankStream stream_;
  std::unique_ptr<Leader> leader_;
  std::optional<wire::ProgramEnded> ended_;
  wire::Answer last_answer_;
  std::optional<wire::ControlRequest> scan_request_;  // whose answer is awaited
  std::uint64_t scanned_for_ = 0;
  Bytes tree_pss_ = 0;
  bool knows_aggregators_release_ = false;
  bool was_asked_for_;
  double next_spool_s_ = 0;
};

}  // namespace memtrace::agent
