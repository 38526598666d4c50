// Sends a rank's record to the aggregator, through the leader, as numbered updates.
#pragma once

#include "agent/collect/rank_record.h"
#include "agent/job/job_folder.h"
#include "agent/transport/sockets.h"

namespace memtrace {

class RankStream {
 public:
  RankStream(zmq::context_t& context, const wire::Launch& launch, const JobFolder& folder, RankRecord& record);

  void send_update();

  // Answers any request for the whole state. Returns the aggregator's next order, or its last word.
  std::optional<wire::ToRank> receive();

  // It goes with the next update.
  void answer(wire::Answer answer) { answer_ = std::move(answer); }

  [[nodiscard]] wire::Update whole_update() const { return update(true); }
  zmq::pollitem_t input() { return input_of(socket_); }

 private:
  [[nodiscard]] wire::Update update(bool whole) const;

  const wire::Launch& launch_;
  RankRecord& record_;
  zmq::socket_t socket_;
  std::uint64_t sequence_ = 0;
  bool whole_is_due_ = true;
  std::optional<wire::Answer> answer_;
};

}  // namespace memtrace
