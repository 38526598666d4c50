#include "agent/node/send_pace.h"

#include <algorithm>
#include <utility>

namespace memtrace::agent {
namespace {

constexpr double kFirstSendS = 0.1;
constexpr double kBetweenNewsS = 1;
// All ranks may change together, so their outlines come at no more than this many times the usual pace.
constexpr double kHasteOfOutlines = 5;
// A model that has ended or been killed is replaced after so many periods, and not by ranks that end with it.
constexpr double kModelsLife = 2;

}  // namespace

void SendPace::hear(Likeness likeness, bool must_be_whole, ModelBoard& board, std::uint32_t slot, double now_s) {
  const double period_s = protocol::send_period_s(ranks_);
  const bool is_model = board.claim(slot, likeness, now_s, kModelsLife * period_s);
  const bool was_model = std::exchange(is_model_, is_model);
  const bool is_outline = protocol::has_outlines(ranks_) && !is_model && !must_be_whole;
  const bool was_outline = std::exchange(is_outline_, is_outline);
  const Likeness before = std::exchange(likeness_, likeness);
  const bool departs = is_model && likeness.trouble != 0 && (likeness.trouble != before.trouble || !was_model);
  if (departs) urgency_ = std::max(urgency_, wire::Update::DEPARTURE);
  const bool is_wanted = protocol::has_outlines(ranks_) && !is_outline && (was_outline || likeness != before);
  if (departs || is_wanted) next_s_ = std::min(next_s_, sent_s_ + kBetweenNewsS);
  if (is_outline && likeness != before) next_s_ = std::min(next_s_, sent_s_ + period_s / kHasteOfOutlines);
}

void SendPace::hear_alarm(double now_s) {
  urgency_ = wire::Update::DANGER;
  next_s_ = std::min(next_s_, next_alarm_s_);
  if (now_s >= next_alarm_s_) next_alarm_s_ = now_s + protocol::alarm_period_s(ranks_);
}

// Sooner at first, so that even a short job has a file and names before it can be killed.
void SendPace::sent(double now_s, bool has_gone) {
  const double period_s = protocol::send_period_s(ranks_);
  next_s_ = now_s + std::clamp(now_s - started_s_, kFirstSendS * period_s, period_s);
  sent_s_ = now_s;
  if (has_gone) urgency_ = wire::Update::ROUTINE;
}

}  // namespace memtrace::agent
