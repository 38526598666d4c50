// The requests from `memtrace ctl`, one at a time: who has yet to answer, and what the others said. It has no socket.
#pragma once

#include <deque>
#include <set>

#include "aggregator/model/job.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::aggregator {

class ControlQueue {
 public:
  struct Pending {
    std::string peer;
    wire::ControlRequest request;
    std::set<int> waiting;
    wire::Answers answers;
    double since_s = 0;  // when it was taken up, and then when its last answer came
  };

  void add(std::string peer, wire::ControlRequest request) {
    queue_.push_back({std::move(peer), std::move(request), {}, {}});
  }

  // Takes up the next request if none is under way, and returns it.
  const Pending* begin_next(const Job& job, double now_s);
  // Null if none is under way.
  [[nodiscard]] const Pending* current() const { return begun_ ? &queue_.front() : nullptr; }

  void hear(int rank, const std::optional<wire::Answer>& answer, const Job& job, double now_s);
  void give_up_on_silent(const Job& job, double now_s);

  Pending finish();

 private:
  std::deque<Pending> queue_;
  bool begun_ = false;
  std::uint64_t count_ = 0;
};

}  // namespace memtrace::aggregator
