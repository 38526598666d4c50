// Control groups and Yama are the machine's, so here they are folders that look like them.
// tests/jobs/test_kernel.py has the real ones.
#include "share/lib/proc/limits.h"

#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include "agent/account/division.h"
#include "agent/history/usage_digest.h"
#include "agent/inject/refusal.h"
#include "share/lib/proc/proc.h"
#include "share/lib/proc/room.h"
#include "share/lib/text/node_list.h"

namespace memtrace {
namespace {

using namespace agent;

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr Bytes kMiB = 1 << 20;

class Machine : public testing::Test {
 protected:
  Machine() {
    root = mkdtemp(name_.data());
    put("proc/meminfo", "MemTotal: 8388608 kB\nMemFree: 1024 kB\nMemAvailable: 6291456 kB\n");
    put("proc/vmstat", "oom_kill_other 1\noom_kill 40\n");
  }
  ~Machine() override { os::discard(root); }

  void put(const fs::path& file, const std::string& text) const {
    fs::create_directories((root / file).parent_path());
    std::ofstream(root / file) << text;
  }
  [[nodiscard]] proc::LimitProbe probe(Bytes given = 0) const { return {7, given, root}; }

  fs::path root;

 private:
  std::string name_ = fs::temp_directory_path() / "memtrace-test-XXXXXX";
};

TEST_F(Machine, WithNoOtherLimitItIsTheNodesMemory) {
  const Limits limits = probe().read();
  EXPECT_EQ(std::tuple(limits.limit, limits.source, limits.used, limits.oom_counter),
            std::tuple(8192 * kMiB, LimitSource::node, 2048 * kMiB, "node"));
  EXPECT_EQ(probe().oom_kills(), 40);
}

TEST_F(Machine, TheLeastRoomMayBeInAWiderGroupAndSwapAddsToIt) {
  put("proc/7/cgroup", "0::/all/job\n");
  for (const auto& [group, limit, charged] : {std::tuple("all", 1000, 990), std::tuple("all/job", 500, 200)}) {
    put("sys/fs/cgroup/"s + group + "/memory.stat", "inactive_file 41943040\n");
    put("sys/fs/cgroup/"s + group + "/memory.max", std::to_string(limit * kMiB));
    put("sys/fs/cgroup/"s + group + "/memory.current", std::to_string(charged * kMiB));
  }
  const auto least = [&] {
    const Danger danger = proc::RoomGauge(probe().groups(), root).read();
    return std::tuple(danger.limit / kMiB, danger.used / kMiB, danger.room / kMiB);
  };
  EXPECT_EQ(least(), std::tuple(1000, 950, 50));
  put("proc/meminfo", "MemTotal: 8388608 kB\nMemAvailable: 6291456 kB\nSwapFree: 1048576 kB\n");
  put("sys/fs/cgroup/all/job/memory.swap.max", std::to_string(100 * kMiB));
  put("sys/fs/cgroup/all/job/memory.swap.current", std::to_string(30 * kMiB));
  EXPECT_EQ(least(), std::tuple(1000, 950, 120));
  put("sys/fs/cgroup/all/job/memory.high", std::to_string(170 * kMiB));
  EXPECT_EQ(least(), std::tuple(170, 160, 80));
}

TEST_F(Machine, Version2TakesTheTightestGroupAboveAndLeavesOutPageCache) {
  put("proc/7/cgroup", "0::/job/step/task\n");
  for (const char* group : {"job", "job/step", "job/step/task"})
    put("sys/fs/cgroup/"s + group + "/memory.stat", "anon 5\ninactive_file 104857600\nactive_file 1048576\n");
  put("sys/fs/cgroup/job/memory.max", "1073741824\n");
  put("sys/fs/cgroup/job/memory.current", "524288000\n");
  put("sys/fs/cgroup/job/step/memory.max", "2147483648\n");
  put("sys/fs/cgroup/job/step/task/memory.max", "max\n");
  put("sys/fs/cgroup/job/step/task/memory.events", "oom 9\noom_kill 2\noom_group_kill 0\n");
  const Limits limits = probe().read();
  EXPECT_EQ(std::tuple(limits.limit, limits.source, limits.used, limits.page_cache),
            std::tuple(1024 * kMiB, LimitSource::cgroup, 399 * kMiB, 101 * kMiB));
  EXPECT_EQ(probe().oom_kills(), 2);
}

TEST_F(Machine, Version1IsFoundBesideVersion2AndInAContainer) {
  put("proc/7/cgroup", "5:cpu:/\n4:hugetlb,memory:/docker/abc\n0::/\n");
  put("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 1048576\ntotal_active_file 0\n");
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "536870912\n");
  put("sys/fs/cgroup/memory/memory.usage_in_bytes", "11534336\n");
  put("sys/fs/cgroup/memory/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill 3\n");
  const Limits limits = probe().read();
  EXPECT_EQ(std::tuple(limits.limit, limits.source, limits.used),
            std::tuple(512 * kMiB, LimitSource::cgroup, 10 * kMiB));
  EXPECT_EQ(probe().oom_kills(), 3);
  put("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
  EXPECT_EQ(probe().read().source, LimitSource::node);
}

TEST_F(Machine, AnOldKernelHasNoCounterAndNoEstimateOfWhatIsAvailable) {
  put("proc/vmstat", "pgfault 1\n");
  put("proc/meminfo", "MemTotal: 4096 kB\nMemFree: 1024 kB\nActive(file): 1024 kB\nInactive(file): 1024 kB\n");
  EXPECT_EQ(probe().oom_kills(), std::nullopt);
  EXPECT_EQ(std::pair(probe().read().oom_counter, probe().read().used), std::pair(""s, std::optional(kMiB)));
}

TEST_F(Machine, AnOldKernelsPssIsSummedFromSmaps) {
  put("proc/7/smaps", "1000-2000 rw-p 0 0:0 0\nPss: 4 kB\n2000-9000 rw-p 0 0:0 0\nPss: 1020 kB\n");
  EXPECT_EQ(proc::ProcessProbe(7, root).page_totals().value().pss, kMiB);
}

TEST_F(Machine, SlurmsRequestAndTheUsersWordAreLimitsToo) {
  put("proc/7/environ", "SLURM_MEM_PER_CPU=500\0SLURM_CPUS_ON_NODE=4\0"s);
  put("proc/7/limits", "Max address space         1073741824           unlimited            bytes\n");
  const Limits limits = probe().read();
  EXPECT_EQ(std::tuple(limits.limit, limits.source, limits.address_limit),
            std::tuple(2000 * kMiB, LimitSource::slurm, 1024 * kMiB));
  EXPECT_EQ(probe(9000 * kMiB).read().source, LimitSource::given);
}

TEST_F(Machine, ARefusalNamesYamaOrTheTracer) {
  put("proc/sys/kernel/yama/ptrace_scope", "1\n");
  EXPECT_STREQ(why_not_traceable(7, root).what(), "kernel.yama.ptrace_scope is 1");
  EXPECT_THAT(why_not_traceable(7, root).remedy(), HasSubstr("--start-paused"));
  put("proc/7/status", "Name:\tapp\nTracerPid:\t55\n");
  EXPECT_STREQ(why_not_traceable(7, root).what(), "it is already traced by pid 55");
}

TEST(Division, AddsUpToThePssWhateverTheLedgerClaims) {
  std::mt19937 random(5);
  for (int trial = 0; trial < 500; ++trial) {
    std::vector<proc::Area> areas;
    Bytes pss = 0;
    for (std::uint64_t start = 4096; areas.size() < 30; start = areas.back().end + random() % 2 * 4096) {
      proc::Area& area = areas.emplace_back(proc::Area{
          start, start + (1 + random() % 500) * 4096, std::array{"rw-p", "---p", "r-xp", "rw-s"}[random() % 4],
          std::array{"", "", "[heap]", "/lib/a.so", "/dev/shm/w"}[random() % 5]});
      area.rss = static_cast<Bytes>(random() % (area.end - area.start));
      pss += area.pss = area.rss / static_cast<Bytes>(1 + random() % 3);
    }
    std::vector<Usage> usage;
    for (const MemoryKind kind : {MemoryKind::heap, MemoryKind::mapped})
      usage.push_back({.stack = FrameId{1}, .kind = kind, .live = static_cast<Bytes>(random() % 9'000'000)});
    ProcessView view{areas, roles_of(areas, {})};
    view.usage = usage;
    view.own = 5000;
    for (int block = 0; block < 5; ++block) {
      const std::uint64_t start = random() % areas.back().end;
      view.large.push_back(
          {start, start + random() % 4'000'000, FrameId{1}, block % 2 == 0 ? MemoryKind::heap : MemoryKind::mapped});
    }
    const StaticData none;
    view.pages_in = [](std::uint64_t start, std::uint64_t end, proc::Pages) {
      return static_cast<Bytes>(end - start) / 2;
    };
    view.static_data_of = [&](const proc::Area&) -> const StaticData& { return none; };
    Bytes sum = 0;
    for (const auto& [key, held] : divide(view).account) {
      ASSERT_GE(held.resident, 0);
      sum += held.resident;
    }
    ASSERT_EQ(sum, pss);
  }
}

TEST(UsageDigest, KeepsTheLargestStacksAndEveryByte) {
  std::mt19937 random(2);
  std::vector<Usage> usage;
  UsageDigest digest;
  for (int round = 0; round < 100; ++round) {
    while (std::ssize(usage) < 50 + round * 3)
      usage.push_back({.stack = static_cast<FrameId>(usage.size() + 1), .allocations = 1});
    for (Usage& each : usage) each.live = static_cast<Bytes>(random() % 1000);
    Usage& giant = usage[random() % usage.size()];
    giant.live = 1'000'000;
    digest.refresh(usage, 20, [](const Usage& each) { return each.stack == FrameId{33}; });
    const auto total = [](const std::vector<Usage>& rows) {
      Bytes sum = 0;
      for (const Usage& row : rows) sum += row.live;
      return sum;
    };
    ASSERT_EQ(digest.rows().size(), 20 + kMemoryKinds);
    ASSERT_EQ(total(digest.rows()), total(usage));
    ASSERT_THAT(digest.rows(), testing::IsSupersetOf({giant}));
    ASSERT_THAT(digest.rows(), testing::Contains(usage[32]));
  }
}

TEST(NodeList, IsReadAsSlurmWritesIt) {
  EXPECT_THAT(text::parse_node_list("cn[08-10,45],login2"), ElementsAre("cn08", "cn09", "cn10", "cn45", "login2"));
  EXPECT_THAT(text::parse_node_list(" r[1-2]n[1, 2].hpc , r1n1.hpc\n"),
              ElementsAre("r1n1.hpc", "r1n2.hpc", "r2n1.hpc", "r2n2.hpc"));
  for (const char* bad : {"", "cn[", "cn[]", "cn[3-1]", "cn]", "-oProxyCommand=x", "a;b", "$(x)", "n[0-999999999]"})
    EXPECT_THROW(text::parse_node_list(bad), UserError) << bad;
}

}  // namespace
}  // namespace memtrace
