#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <functional>

#include "agent/history/rank_brief.h"
#include "agent/watch/danger_sense.h"
#include "share/lib/job/rescue.h"
#include "share/lib/os/descriptor.h"
#include "share/lib/protocol/codec.h"

namespace memtrace {
namespace {

constexpr Bytes kSensedLimit = Bytes{64} << 30;

struct Watched {
  int looks = 0;
  int rescues = 0;
  int alarms = 0;
  std::vector<Danger> last_rescued;
};

// `fullness` gives the part of the limit that is in use at a time. The node dies at 1.
Watched watch_node(int ranks, double length_s, const std::function<double(double)>& fullness) {
  using Order = agent::DangerSense::Order;
  agent::DangerSense sense(ranks, 32);
  Watched watched;
  std::vector<Danger> row;
  for (double time_s = 0; time_s < length_s && fullness(time_s) < 1; time_s += sense.wait_s(0), ++watched.looks) {
    const auto used = static_cast<Bytes>(fullness(time_s) * kSensedLimit);
    const Order order = sense.look({time_s, kSensedLimit, LimitSource::cgroup, used, kSensedLimit - used}, row);
    if (order == Order::none) continue;
    ++watched.rescues;
    watched.alarms += order == Order::alarm ? 1 : 0;
    watched.last_rescued = row;
  }
  return watched;
}

TEST(DangerSense, RescuesANodeNearItsEndAtAnyPaceAndInAnyJob) {
  for (const int ranks : {1, 10'000}) {
    for (const double filling_s : {2.0, 30.0, 3600.0}) {
      const Watched watched =
          watch_node(ranks, 1e4, [&](double time_s) { return 0.1 + std::max(0.0, time_s - 100) / filling_s; });
      ASSERT_EQ(watched.last_rescued.size(), 1U);
      EXPECT_GT(watched.last_rescued[0].used, kSensedLimit / 100 * 98);
      EXPECT_TRUE(watched.last_rescued[0].is_at_limit());
      EXPECT_LE(watched.rescues, 20);
    }
  }
}

TEST(DangerSense, LeavesACalmNodeAloneAndTakesBackADangerThatHasPassed) {
  const Watched calm = watch_node(4, 1000, [](double) { return 0.3; });
  EXPECT_EQ(calm.rescues, 0);
  EXPECT_LT(calm.looks, 1500);
  const Watched passed = watch_node(4, 100, [](double time_s) { return time_s > 10 && time_s < 20 ? 0.95 : 0.5; });
  EXPECT_GT(passed.rescues, 0);
  EXPECT_THAT(passed.last_rescued, testing::IsEmpty());
}

TEST(DangerSense, DoesNotFloodTheFileSystemForANodeThatSwingsAllDayYetSeesItsEnd) {
  constexpr double kDayS = 86'400;
  const Watched watched = watch_node(10'000, 2 * kDayS, [](double time_s) {
    return time_s < kDayS ? 0.4 + 0.55 * std::fmod(time_s, 6) / 6 : 0.4 + (time_s - kDayS) / 6;
  });
  EXPECT_LT(watched.rescues, kDayS / protocol::send_period_s(10'000) + 50);
  EXPECT_LT(watched.alarms, 20);
  ASSERT_EQ(watched.last_rescued.size(), 1U);
  EXPECT_GT(watched.last_rescued[0].used, kSensedLimit / 100 * 98);
}

TEST(Rescue, ABriefOfDeepStacksFitsItsSlotAndATornWriteLeavesTheOneBefore) {
  agent::RankRecord record;
  agent::ProcessRecord& process = record.processes.at(record.add_process());
  for (int stack = 1; stack <= 100; ++stack) {
    FrameId frame = kRootFrame;
    for (int depth = 0; depth < 256; ++depth) {
      const ModuleIndex module = record.tree.add_module({std::to_string(stack), std::string(500, 'p')});
      frame = record.tree.add_frame(frame, record.tree.add_location({module, UINT64_MAX - depth}));
    }
    process.usage.push_back({.stack = frame, .live = stack});
  }
  const fs::path folder = os::private_folder(fs::temp_directory_path() / ("memtrace-test-" + std::to_string(getpid())));
  wire::Launch launch;
  launch.mutable_settings()->set_output(folder / "job.h5");
  launch.mutable_job()->set_key("key");
  launch.mutable_job()->add_command(std::string(32 << 10, 'c'));
  job::RescueSlot slot(launch, "node", 3);
  for (const Bytes largest : {1000, 2000}) {
    process.usage[50].live = largest;
    ASSERT_TRUE(slot.write(agent::encode_brief(record, job::RescueSlot::kMostBytes)));
  }
  const fs::path file = job::rescue_files(folder / "job.h5", "key").at(0);
  const auto largest_in_each = [&] {
    std::vector<Bytes> found;
    job::read_rescue(file, [&](const wire::FromNode& part) {
      found.push_back(protocol::parse<wire::Update>(part.update()).value().processes(0).usage(0).live());
      return true;
    });
    return found;
  };
  EXPECT_THAT(largest_in_each(), testing::ElementsAre(1000, 2000));
  ASSERT_EQ(pwrite(os::Descriptor::open(file, O_WRONLY).get(), "torn", 4, static_cast<off_t>(fs::file_size(file)) - 50),
            4);
  EXPECT_THAT(largest_in_each(), testing::ElementsAre(1000));
  os::discard(folder);
}

}  // namespace
}  // namespace memtrace
