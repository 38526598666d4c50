#include "aggregator/serve/control_queue.h"

#include <fmt/core.h>

#include <algorithm>

#include "share/lib/protocol/limits.h"
#include "share/lib/text/node_list.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/user_error.h"

namespace memtrace::aggregator {
namespace {

// Throws UserError for a rank or a node that is not in the collection.
std::vector<int> ranks_meant(const wire::ControlRequest& request, const Job& job) {
  const std::vector<int> listed = request.ranks().empty() ? std::vector<int>() : text::parse_rank_list(request.ranks());
  for (const int rank : listed) {
    if (!job.ranks.contains(rank)) throw UserError(fmt::format("the collection has no rank {}", rank), "");
  }
  for (const std::string& node : request.nodes()) {
    if (std::ranges::none_of(job.nodes, [&](const auto& known) { return text::is_same_host(known.first, node); })) {
      throw UserError(fmt::format("the collection has no node {}", text::printable(node)), "");
    }
  }
  std::vector<int> meant;
  for (const auto& [number, rank] : job.ranks) {
    if ((listed.empty() || std::ranges::binary_search(listed, number)) &&
        text::chooses_host(request.nodes(), rank.host))
      meant.push_back(number);
  }
  return meant;
}

}  // namespace

const ControlQueue::Pending* ControlQueue::begin_next(const Job& job, double now_s) {
  if (begun_ || queue_.empty()) return nullptr;
  begun_ = true;
  Pending& pending = queue_.front();
  pending.request.set_id(++count_);
  pending.since_s = now_s;
  try {
    for (const int rank : ranks_meant(pending.request, job)) {
      if (job.ranks.at(rank).end_delivered) {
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

void ControlQueue::hear(int rank, const std::optional<wire::Answer>& answer, const Job& job, double now_s) {
  if (!begun_ || !queue_.front().waiting.contains(rank)) return;
  Pending& pending = queue_.front();
  const bool stops = pending.request.verb() == wire::ControlRequest::STOP;
  const bool has_ended = job.ranks.at(rank).end_delivered;
  if (stops ? has_ended : answer && answer->request() == pending.request.id()) {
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

void ControlQueue::give_up_on_silent(const Job& job, double now_s) {
  if (!begun_) return;
  Pending& pending = queue_.front();
  constexpr double kScanS = 540;
  const auto verb = pending.request.verb();
  const double timeout = verb == wire::ControlRequest::HOLDERS ? kScanS
                                                               : protocol::silence_timeout_s(job.facts.size) *
                                                                     (verb == wire::ControlRequest::STACKS ? 12 : 2);
  std::erase_if(pending.waiting, [&](int rank) {
    const bool is_silent = now_s - pending.since_s > timeout || job.ranks.at(rank).facts.end.kind == EndKind::lost;
    if (is_silent) pending.answers.add_silent_ranks(rank);
    return is_silent;
  });
}

ControlQueue::Pending ControlQueue::finish() {
  Pending done = std::move(queue_.front());
  queue_.pop_front();
  begun_ = false;
  return done;
}

}  // namespace memtrace::aggregator
