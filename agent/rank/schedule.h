// When a rank's recording resumes and ends, by --resume-after and --duration. It has no clock.
#pragma once

#include <cmath>

#include "share/lib/protocol/wire.pb.h"

namespace memtrace::agent {

class Schedule {
 public:
  explicit Schedule(const wire::Launch& launch) : duration_s_(launch.settings().duration_s()) {
    if (launch.settings().resume_after_s() > 0) resume_s_ = launch.started_s() + launch.settings().resume_after_s();
    if (!launch.settings().start_paused()) start_duration(launch.started_s());
  }

  // The duration runs from the first time.
  void start_duration(double now_s) {
    if (duration_s_ > 0) stop_s_ = std::min(stop_s_, now_s + duration_s_);
  }

  // True once.
  bool resumes(double now_s) { return now_s >= resume_s_ && std::exchange(resume_s_, INFINITY) >= 0; }
  [[nodiscard]] bool is_over(double now_s) const { return now_s >= stop_s_; }
  void stop() { stop_s_ = 0; }

  [[nodiscard]] double next_s() const { return std::min(resume_s_, stop_s_); }

 private:
  double duration_s_;
  double resume_s_ = INFINITY;
  double stop_s_ = INFINITY;
};

}  // namespace memtrace::agent
