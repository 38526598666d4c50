#include <gmock/gmock.h>

#include <cmath>

#include "aggregator/serve/commit_schedule.h"
#include "aggregator/serve/listener.h"
#include "aggregator/serve/shutdown.h"
#include "share/lib/os/clock.h"
#include "share/lib/protocol/limits.h"

namespace memtrace {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

bool named(int /*rank*/) { return true; }

aggregator::Shutdown three_running() {
  aggregator::Shutdown shutdown(3);
  for (const int rank : {0, 1, 2}) shutdown.heard_from(rank, 0);
  return shutdown;
}

TEST(Shutdown, KeepsRankZeroForTheSummary) {
  aggregator::Shutdown shutdown = three_running();
  shutdown.ended(0, false, 1);
  shutdown.ended(1, false, 1);
  EXPECT_THAT(shutdown.release(2, false, named), ElementsAre(FieldsAre(1, false)));
  shutdown.ended(2, false, 3);
  ASSERT_TRUE(shutdown.is_over(3));
  EXPECT_THAT(shutdown.release(3, true, named), ElementsAre(FieldsAre(0, true), FieldsAre(2, false)));
}

TEST(Shutdown, GivesTheSummaryToTheFirstFailureAndToNoOther) {
  aggregator::Shutdown shutdown = three_running();
  shutdown.ended(2, true, 1);
  shutdown.ended(1, true, 1.1);
  EXPECT_THAT(shutdown.release(1.2, false, named), ElementsAre(FieldsAre(1, false), FieldsAre(2, true)));
  shutdown.ended(0, true, 2);
  EXPECT_THAT(shutdown.release(2, true, named), ElementsAre(FieldsAre(0, false)));
}

TEST(Shutdown, LosesASilentRankUntilItIsHeardAgain) {
  aggregator::Shutdown shutdown = three_running();
  shutdown.ended(0, false, 1);
  shutdown.ended(1, false, 1);
  EXPECT_THAT(shutdown.lose_silent(10), IsEmpty());
  EXPECT_THAT(shutdown.lose_silent(60), ElementsAre(2));
  EXPECT_TRUE(shutdown.is_over(60));
  shutdown.heard_from(2, 61);
  EXPECT_FALSE(shutdown.is_over(61));
}

using News = aggregator::CommitSchedule::News;

TEST(CommitSchedule, WaitsForNewsAndLongerWhileNoPeakIsNew) {
  aggregator::CommitSchedule schedule(4);
  schedule.committed(100, 0);
  EXPECT_EQ(schedule.due_s({}), INFINITY);
  schedule.hear(News::routine);
  EXPECT_EQ(schedule.due_s({}), 110);
  schedule.hear(News::new_peak);
  schedule.hear(News::routine);
  EXPECT_EQ(schedule.due_s({}), 101);
}

TEST(CommitSchedule, SpacesCostlyCommitsUnlessARankHasFailed) {
  aggregator::CommitSchedule schedule(4);
  for (const double at_s : {90, 100}) {
    schedule.hear(News::routine);
    schedule.committed(at_s, 2);
  }
  schedule.hear(News::new_peak);
  EXPECT_EQ(schedule.due_s({}), 200);
  EXPECT_DOUBLE_EQ(schedule.due_s({110, 110, true}), 110.1);
  EXPECT_DOUBLE_EQ(schedule.due_s({110, 110, false}), 110.5);
  schedule.hear(News::danger);
  EXPECT_EQ(schedule.due_s({}), 108);
}

TEST(CommitSchedule, IsNotHeldUpByOneSlowCommit) {
  aggregator::CommitSchedule schedule(4);
  for (const double cost_s : {3.0, 0.01, 5.0}) {
    schedule.hear(News::new_peak);
    schedule.committed(100, cost_s);
    schedule.hear(News::new_peak);
    EXPECT_EQ(schedule.due_s({}), 101);
  }
}

class Access : public testing::Test {
 protected:
  // Whether the message arrives. It waits for the connection's own verdict, not for the clock.
  bool gets_through(const wire::Rendezvous& keys, bool with_curve, const std::string& message) {
    zmq::socket_t client = transport::make_socket(context_, zmq::socket_type::dealer, 1);
    const std::string events = "inproc://events" + std::to_string(++clients_);
    zmq_socket_monitor(client.handle(), events.c_str(), ZMQ_EVENT_DISCONNECTED);
    zmq::socket_t hang_ups(context_, zmq::socket_type::pair);
    hang_ups.connect(events);
    if (with_curve) {
      client.set(zmq::sockopt::curve_serverkey, keys.server_public_key());
      client.set(zmq::sockopt::curve_publickey, keys.client_public_key());
      client.set(zmq::sockopt::curve_secretkey, keys.client_secret_key());
    }
    client.connect(transport::ipc_endpoint(folder_.descriptor(), transport::kAggregatorSocket));
    transport::send(client, message);
    bool arrived = false;
    for (const double deadline_s = os::now_s() + 60;
         !arrived && !transport::receive(hang_ups) && os::now_s() < deadline_s;) {
      listener_.wait(os::now_s() + 0.01);
      arrived = listener_.receive().has_value();
    }
    zmq_socket_monitor(client.handle(), nullptr, 0);
    return arrived;
  }

  job::JobFolder folder_ = job::JobFolder::join(job::identify(getpid()).key);
  aggregator::Listener listener_{wire::Launch(), folder_};
  zmq::context_t context_;
  int clients_ = 0;
};

TEST_F(Access, NeedsTheJobsOwnKey) {
  const job::JobFolder other_folder = job::JobFolder::join(job::identify(getpid()).key + "-other");
  wire::Rendezvous stranger = aggregator::Listener(wire::Launch(), other_folder).rendezvous();
  EXPECT_FALSE(gets_through(stranger, false, "plain"));
  EXPECT_FALSE(gets_through(stranger, true, "another job's keys"));
  stranger.set_server_public_key(listener_.rendezvous().server_public_key());
  EXPECT_FALSE(gets_through(stranger, true, "the server's public key alone"));
  EXPECT_TRUE(gets_through(listener_.rendezvous(), true, "the job's keys"));
}

TEST_F(Access, EndsAtAMessagePastTheLimit) {
  EXPECT_FALSE(gets_through(listener_.rendezvous(), true, std::string(protocol::kMaxMessageBytes + 1, 'x')));
}

TEST_F(Access, IsNotOfferedOnTcpForAJobOnOneNode) { EXPECT_THAT(listener_.rendezvous().endpoints(), IsEmpty()); }

}  // namespace
}  // namespace memtrace
