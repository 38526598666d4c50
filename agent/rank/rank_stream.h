// Sends a rank's record to the aggregator, through the leader, as numbered updates.
#pragma once

#include "agent/history/rank_record.h"
#include "agent/node/send_pace.h"
#include "share/lib/job/job_folder.h"
#include "share/lib/transport/sockets.h"

namespace memtrace::agent {

class RankStream {
 public:
  RankStream(zmq::context_t& context, const wire::Launch& launch, const job::JobFolder& folder, RankRecord& record,
             const SendPace& pace);

  // If the queue is full, the changes stay unsent and go with the next update.
  bool send_update();

  // Answers any request for the full state. Returns the aggregator's next request, or its last word.
  std::optional<wire::ToRank> receive();

  // It goes with the next update.
  void answer(wire::Answer answer) { answer_ = std::move(answer); }

  [[nodiscard]] wire::Update full_state_update() const { return update(true); }
  zmq::pollitem_t input() { return transport::input_of(socket_); }

 private:
  [[nodiscard]] wire::Update update(bool full_state) const;

  const wire::Launch& launch_;
  RankRecord& record_;
  const SendPace& pace_;
  zmq::socket_t socket_;
  std::uint64_t sequence_ = 0;
  bool full_state_is_due_ = true;
  std::optional<wire::Answer> answer_;
};

}  // namespace memtrace::agent
