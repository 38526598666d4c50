// Has a rank's processes scanned for holders, one at a time, while the agent goes on with its work.
// With --holders, a process that grows is scanned as it ends. It is also scanned now and then before that, since it may
// be killed, and since Python and a `main` that returns let go of everything first.
#pragma once

#include <deque>

#include "agent/history/growth_sign.h"
#include "agent/watch/rank_watch.h"
#include "share/lib/os/process.h"
#include "share/lib/profile/scanned_kinds.h"

namespace memtrace::agent {

class Scans {
 public:
  // `read_now` takes a full reading of the rank.
  Scans(const wire::Launch& launch, RankWatch& watch, std::function<void()> read_now)
      : launch_(launch), watch_(watch), read_now_(std::move(read_now)) {}

  // Returns when it is to be called again.
  double work(double now_s);

  // For `ctl holders`. The answer is there once it is idle again.
  void scan_now();
  [[nodiscard]] bool is_idle() const { return !running_ && queue_.empty(); }
  [[nodiscard]] const wire::Answer& answer() const { return answer_; }

  // Gives up any scan, and lets each process end without one.
  void stop();

 private:
  struct Task {
    ProcessId process;
    bool at_end;
    double time_s;  // since when the process waits for it, or when it was stopped
  };
  struct Running {
    Running(Task its_task, const wire::ScanRequest& request, double give_up_after_s);
    Task task;
    double deadline_s;
    bool has_resumed = false;
    os::Descriptor output;
    os::Child scanner;
  };
  struct Followed {
    GrowthSign sign{is_scanned};
    double next_look_s = 0;
    double next_scan_s = 0;
    double scanned_age_s = 0;
    double pause_s = 0;
    std::uint32_t endings_seen = 0;
    bool is_scanned_at_end = false;
    layout::ScanAtEnd told{};
  };

  void hear_scanner(double now_s);
  void follow(ProcessWatch& process, double now_s);
  void start(Task task);
  void store(Task task, wire::ScanResult result);
  [[nodiscard]] bool has_task(const std::function<bool(const Task&)>& fits) const;
  [[nodiscard]] Bytes spare_memory(const ProcessWatch& process) const;

  const wire::Launch& launch_;
  RankWatch& watch_;
  std::function<void()> read_now_;
  std::map<ProcessId, Followed> followed_;
  std::deque<Task> queue_;
  std::unique_ptr<Running> running_;
  wire::Answer answer_;
};

}  // namespace memtrace::agent
