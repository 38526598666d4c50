#include "agent/watch/danger_sense.h"

#include <algorithm>
#include <utility>

#include "share/lib/protocol/limits.h"

namespace memtrace::agent {
namespace {

constexpr double kDangerS = 10;
constexpr double kCalmS = 1;
// A job that swings near its limit all day has these many rescues, and then one for each of its updates.
constexpr double kSpareRescues = 20;

constexpr double kFillPerS = 2.0 * (1 << 30);  // about what one core can touch
constexpr std::int64_t kMostFillers = 16;      // more share the same memory bus
constexpr double kLongestLookWaitS = 4;
constexpr double kCalmWaitS = 0.05;
constexpr double kCalmLookPacing = 200;
constexpr double kHurriedWaitS = 0.01;
constexpr double kHurriedLookPacing = 5;

// By a quarter, so that there are some fifteen steps from the first danger to the limit.
bool has_shrunk(Bytes before, const Danger& now) { return now.room < before - std::max(before / 4, now.limit / 200); }

}  // namespace

DangerSense::DangerSense(std::int64_t ranks, std::int64_t fillers)
    : send_period_s_(protocol::send_period_s(ranks)),
      fastest_fill_(kFillPerS * static_cast<double>(std::clamp<std::int64_t>(fillers, 1, kMostFillers))),
      spare_rescues_(kSpareRescues) {}

// Looks may be too close to tell slow growth from noise.
double DangerSense::rate_until(const Danger& now) {
  const auto rate_since = [&](const Danger& then) {
    return std::max(0.0, static_cast<double>(then.room - now.room) / std::max(now.time_s - then.time_s, 1e-3));
  };
  if (!last_) anchor_ = now;
  if (now.time_s >= anchor_.time_s + kCalmS) slow_rate_ = rate_since(std::exchange(anchor_, now));
  return last_ && last_->room - now.room > now.limit / 100 ? rate_since(*last_) : slow_rate_;
}

DangerSense::Order DangerSense::look(Danger now, std::vector<Danger>& row) {
  now.bytes_per_s = rate_until(now);
  if (last_) spare_rescues_ = std::min(kSpareRescues, spare_rescues_ + (now.time_s - last_->time_s) / send_period_s_);
  last_ = now;
  if (now.is_within(kDangerS)) {
    row = {now};
    return order_for(now);
  }
  if (row.empty() || now.time_s < row[0].time_s + kCalmS) return Order::none;
  row.clear();
  // What was rescued must not stand as the last word.
  return std::exchange(rescued_, std::nullopt) ? Order::rescue : Order::none;
}

DangerSense::Order DangerSense::order_for(const Danger& now) {
  if (has_shrunk(least_room_, now)) {
    least_room_ = now.room;
    rescued_ = now;
    return Order::alarm;
  }
  const bool is_news = !rescued_ || has_shrunk(rescued_->room, now) || now.is_at_limit() != rescued_->is_at_limit();
  if (!is_news || spare_rescues_ < 1) return Order::none;
  spare_rescues_ -= rescued_ ? 1 : 2;  // the first pays for that at the end
  rescued_ = now;
  return Order::rescue;
}

double DangerSense::wait_s(double cost_s) const {
  const auto room = static_cast<double>(last_->room);
  const double calm_s = std::max({room / fastest_fill_ / 2, kCalmWaitS, kCalmLookPacing * cost_s});
  const double hurried_s = last_->bytes_per_s > 0
                               ? std::max({room / last_->bytes_per_s / 8, kHurriedWaitS, kHurriedLookPacing * cost_s})
                               : INFINITY;
  return std::min({calm_s, hurried_s, rescued_ ? kCalmS : kLongestLookWaitS});
}

}  // namespace memtrace::agent
