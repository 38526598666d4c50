#include "agent/rank/rank_stream.h"

#include <bit>

#include "agent/history/rank_outline.h"
#include "share/lib/protocol/codec.h"

namespace memtrace::agent {

RankStream::RankStream(zmq::context_t& context, const wire::Launch& launch, const job::JobFolder& folder,
                       RankRecord& record, const SendPace& pace)
    : launch_(launch),
      record_(record),
      pace_(pace),
      socket_(transport::make_socket(context, zmq::socket_type::dealer, 16)) {
  socket_.set(zmq::sockopt::routing_id, std::to_string(launch.rank()));
  socket_.connect(transport::ipc_endpoint(folder.descriptor(), transport::kLeaderSocket));
}

wire::Update RankStream::update(bool full_state) const {
  wire::Update update = pace_.is_outline() ? encode_outline(record_) : record_.encode_update(full_state);
  update.set_rank(launch_.rank());
  update.set_incarnation(std::bit_cast<std::uint64_t>(launch_.started_s()));
  update.set_sequence(sequence_ + 1);
  update.set_urgency(pace_.urgency());
  // An outline is a full state each time, and the job's facts may be far longer.
  if (update.full_state()) update.mutable_job()->set_key(launch_.job().key());
  if (full_state) *update.mutable_job() = launch_.job();
  if (answer_) *update.mutable_answer() = *answer_;
  return update;
}

bool RankStream::send_update() {
  if ((socket_.get(zmq::sockopt::events) & ZMQ_POLLOUT) == 0) return false;
  if (!transport::send(socket_, update(full_state_is_due_ && !pace_.is_outline()).SerializeAsString())) return false;
  ++sequence_;
  full_state_is_due_ = pace_.is_outline();
  answer_.reset();
  if (!pace_.is_outline()) record_.mark_sent();
  return true;
}

std::optional<wire::ToRank> RankStream::receive() {
  while (const auto received = transport::receive(socket_)) {
    auto to_rank = protocol::parse<wire::ToRank>(received->body.to_string_view());
    if (to_rank && (to_rank->has_outcome() || to_rank->has_request())) return to_rank;
    if (to_rank && to_rank->resend()) {
      full_state_is_due_ = true;
      send_update();
    }
  }
  return std::nullopt;
}

}  // namespace memtrace::agent
