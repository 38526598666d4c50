// Decides when a rank's next update goes, and whether it is only an outline. It has no socket and no clock.
// Ranks of a large job take turns, but of those on a node that are alike one is the model, and its news goes first.
#pragma once

#include <cmath>

#include "agent/node/model_board.h"

namespace memtrace::agent {

class SendPace {
 public:
  SendPace(std::int64_t ranks, double started_s) : ranks_(ranks), started_s_(started_s) {}

  // Whether `hear` is of any use.
  [[nodiscard]] bool takes_turns() const { return protocol::send_period_s(ranks_) > 1; }
  // After each reading. A rank that `must_be_whole` has figures of its node, or has been asked for by name.
  void hear(Likeness likeness, bool must_be_whole, ModelBoard& board, std::uint32_t slot, double now_s);

  // Its node is nearer to a limit than ever.
  void hear_alarm(double now_s);
  void send_now() { next_s_ = 0; }

  [[nodiscard]] double next_s() const { return next_s_; }
  [[nodiscard]] bool is_outline() const { return is_outline_; }
  [[nodiscard]] wire::Update::Urgency urgency() const { return urgency_; }
  // If the update has not gone, its urgency passes to the next.
  void sent(double now_s, bool has_gone);

 private:
  std::int64_t ranks_;
  double started_s_;
  double next_s_ = 0;
  double sent_s_ = -INFINITY;
  double next_alarm_s_ = 0;
  Likeness likeness_;
  bool is_model_ = false;
  bool is_outline_ = false;
  wire::Update::Urgency urgency_ = wire::Update::ROUTINE;
};

}  // namespace memtrace::agent
