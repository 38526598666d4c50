#include "agent/rank/rank_stream.h"

#include <bit>

#include "agent/protocol/codec.h"

namespace memtrace {

RankStream::RankStream(zmq::context_t& context, const wire::Launch& launch, const JobFolder& folder, RankRecord& record)
    : launch_(launch), record_(record), socket_(make_socket(context, zmq::socket_type::dealer, 16)) {
  socket_.set(zmq::sockopt::routing_id, std::to_string(launch.rank()));
  socket_.connect(ipc_endpoint(folder.descriptor(), kLeaderSocket));
}

wire::Update RankStream::update(bool whole) const {
  wire::Update update = record_.encode_update(whole);
  update.set_rank(launch_.rank());
  update.set_incarnation(std::bit_cast<std::uint64_t>(launch_.started_s()));
  update.set_sequence(sequence_ + 1);
  if (whole) *update.mutable_job() = launch_.job();
  if (answer_) *update.mutable_answer() = *answer_;
  return update;
}

void RankStream::send_update() {
  // If the queue is full, the changes stay unsent and go with the next update.
  if ((socket_.get(zmq::sockopt::events) & ZMQ_POLLOUT) == 0) return;
  if (!send(socket_, update(whole_is_due_).SerializeAsString())) return;
  ++sequence_;
  whole_is_due_ = false;
  answer_.reset();
  record_.mark_sent();
}

std::optional<wire::ToRank> RankStream::receive() {
  while (const auto received = memtrace::receive(socket_)) {
    auto order = parse<wire::ToRank>(received->body.to_string_view());
    if (order && (order->has_outcome() || order->has_order())) return order;
    if (order && order->resend()) {
      whole_is_due_ = true;
      send_update();
    }
  }
  return std::nullopt;
}

}  // namespace memtrace
