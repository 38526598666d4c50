#include "aggregator/serve/orders.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/protocol/limits.h"
#include "agent/text/node_list.h"
#include "agent/text/printable.h"
#include "agent/text/rank_list.h"
#include "agent/text/user_error.h"

namespace memtrace {
namespace {

// Throws UserError for a rank or a node that is not in the collection.
std::vector<int> ranks_meant(const wire::Order& order, const Job& job) {
  const std::vector<int> listed = order.ranks().empty() ? std::vector<int>() : parse_rank_list(order.ranks());
  for (const int rank : listed) {
    if (!job.ranks.contains(rank)) throw UserError(fmt::format("the collection has no rank {}", rank), "");
  }
  for (const std::string& node : order.nodes()) {
    if (std::ranges::none_of(job.nodes, [&](const auto& known) { return is_same_host(known.first, node); })) {
      throw UserError(fmt::format("the collection has no node {}", printable(node)), "");
    }
  }
  std::vector<int> meant;
  for (const auto& [number, rank] : job.ranks) {
    if ((listed.empty() || std::ranges::binary_search(listed, number)) && chooses_host(order.nodes(), rank.host))
      meant.push_back(number);
  }
  return meant;
}

}  // namespace

const Orders::Pending* Orders::begin_next(const Job& job, double now_s) {
  if (begun_ || queue_.empty()) return nullptr;
  begun_ = true;
  Pending& pending = queue_.front();
  pending.order.set_id(++count_);
  pending.since_s = now_s;
  try {
    for (const int rank : ranks_meant(pending.order, job)) {
      if (job.ranks.at(rank).whole) {
        pending.answers.add_ended_ranks(rank);
      } else {
        pending.waiting.insert(rank);
      }
    }
  } catch (const UserError& error) {
    pending.answers.set_problem(error.what());
  }
  return &pending;
}

void Orders::hear(int rank, const std::optional<wire::Answer>& answer, const Job& job, double now_s) {
  if (!begun_ || !queue_.front().waiting.contains(rank)) return;
  Pending& pending = queue_.front();
  const bool stops = pending.order.verb() == wire::Order::STOP;
  const bool has_ended = job.ranks.at(rank).whole;
  if (stops ? has_ended : answer && answer->order() == pending.order.id()) {
    wire::Answer& kept = *pending.answers.add_answers() = answer.value_or(wire::Answer());
    kept.set_rank(rank);
    kept.set_host(job.ranks.at(rank).host);
  } else if (has_ended) {
    pending.answers.add_ended_ranks(rank);
  } else {
    return;
  }
  pending.waiting.erase(rank);
  pending.since_s = now_s;
}

void Orders::give_up_on_silent(const Job& job, double now_s) {
  if (!begun_) return;
  Pending& pending = queue_.front();
  const double patience = patience_s(job.facts.size) * (pending.order.verb() == wire::Order::STACKS ? 12 : 2);
  std::erase_if(pending.waiting, [&](int rank) {
    const bool is_silent = now_s - pending.since_s > patience || job.ranks.at(rank).facts.end.kind == EndKind::lost;
    if (is_silent) pending.answers.add_silent_ranks(rank);
    return is_silent;
  });
}

Orders::Pending Orders::finish() {
  Pending done = std::move(queue_.front());
  queue_.pop_front();
  begun_ = false;
  return done;
}

}  // namespace memtrace
