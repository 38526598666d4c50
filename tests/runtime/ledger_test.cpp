#include <gtest/gtest.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <numeric>
#include <random>
#include <thread>

#include "agent/ledger/ledger_intake.h"
#include "test_ledger.h"

namespace memtrace {
namespace {

using runtime::StackId;

constexpr int kStacks = 8;

std::vector<Bytes> by_stack(const Process& process, Bytes Usage::*figure) {
  std::vector<Bytes> values;
  for (std::size_t slot = kMemoryKinds; slot < process.usage.size(); ++slot)
    values.push_back(process.usage[slot].*figure);
  return values;
}

Bytes sum(const std::vector<Bytes>& values) { return std::accumulate(values.begin(), values.end(), Bytes{0}); }

TEST(Ledger, KnowsWhatEachStackHeldAtThePeakOfAnyHistory) {
  for (int seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    TestLedger ledger;
    std::vector<StackId> stacks;
    for (int i = 1; i <= kStacks; ++i) stacks.push_back(ledger.stack(i));
    std::map<std::uintptr_t, std::pair<int, Bytes>> blocks;
    std::vector<Bytes> live(kStacks);
    std::vector<Bytes> at_peak(kStacks);
    for (int step = 0; step < 20000; ++step) {
      const std::uintptr_t address = (random() % 3000 + 1) * 16;
      if (const auto block = blocks.find(address); block != blocks.end()) {
        ASSERT_TRUE(ledger.filter().first_passes(address) && ledger.filter().second_passes(address));
        ASSERT_TRUE(ledger->free_block(address));
        live[block->second.first] -= block->second.second;
        blocks.erase(block);
        continue;
      }
      ASSERT_FALSE(ledger->free_block(address));
      const auto [stack, size] = blocks[address] = {random() % kStacks, random() % 5000};
      ledger->allocate_block({address, static_cast<std::uint64_t>(size), 1, stacks[stack]});
      live[stack] += size;
      if (sum(live) > sum(at_peak)) at_peak = live;
    }
    const Process process = ledger.read();
    EXPECT_EQ(by_stack(process, &Usage::live), live);
    EXPECT_EQ(by_stack(process, &Usage::at_peak), at_peak);
    EXPECT_EQ(peak_of(process, MemoryKind::heap).value, sum(at_peak));
  }
}

TEST(Ledger, IsReadWithItsLossesWhenNoProcessIsLeft) {
  os::Descriptor file;
  {
    TestLedger ledger;
    ledger->allocate_block({4096, 700, 1, ledger.stack(1)});
    for (int i = 0; i < 3; ++i) ledger->header().count(layout::Loss::no_stack);
    file = os::Descriptor::open(ledger.file(), O_RDONLY);
  }
  RankRecord rank;
  ProcessRecord& process = rank.processes.at(rank.add_process());
  LedgerIntake intake(rank, process);
  intake.adopt(LedgerReader::open(std::move(file)).value());
  for (const double now_s : {1, 2}) intake.read(now_s, LedgerIntake::Reading::settled);
  EXPECT_EQ(process.usage.back().live, 700);
  EXPECT_EQ(rank.tables.gaps, (std::vector<Gap>{{gap_of(layout::Loss::no_stack), process.facts.command, 0, 3}}));
}

TEST(Ledger, SplitsRangesAsAPageTableWould) {
  for (int seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    TestLedger ledger;
    std::vector<StackId> stacks;
    for (int i = 1; i <= kStacks; ++i) stacks.push_back(ledger.stack(i, MemoryKind::mapped));
    std::vector<int> owners(4096, -1);
    for (int step = 0; step < 3000; ++step) {
      const std::size_t start = random() % 4000;
      const std::size_t end = start + 1 + random() % (step % 16 == 0 ? 90 : 6);
      const int owner = static_cast<int>(random() % (kStacks + 3));
      if (owner < kStacks) {
        ledger->map_range({start, end, stacks[owner]});
      } else {
        ledger->unmap_range(start, end);
      }
      std::fill(&owners[start], &owners[end], owner);
    }
    const std::vector<Bytes> live = by_stack(ledger.read(), &Usage::live);
    for (int stack = 0; stack < kStacks; ++stack) EXPECT_EQ(live[stack], std::ranges::count(owners, stack));
  }
}

TEST(Ledger, ListsTheLiveBlocksOfEveryKind) {
  TestLedger ledger;
  ledger->allocate_block({64, 100, 3, ledger.stack(1)});
  ledger->allocate_block({128, 5, 1, ledger.stack(1)});
  ledger->allocate_block({64, 20, 1, ledger.stack(2, MemoryKind::pool)}, runtime::BlockSet::pool);
  ledger->map_range({4096, 16384, ledger.stack(3, MemoryKind::mapped)});
  for (const std::uintptr_t address : {1000, 2000})
    ledger->device_blocks().add({address}, {.size = 7, .stack = ledger.stack(4, MemoryKind::device)});
  ledger->free_block(128);
  ledger->unmap_range(8192, 12288);
  ledger->device_blocks().release({1000});

  std::vector<Bytes> listed(4);
  ledger->for_each_live_block([&](const runtime::Block& block) {
    listed.at(static_cast<std::size_t>(block.stack) - kMemoryKinds) += block.share().bytes();
  });
  EXPECT_EQ(listed, (std::vector<Bytes>{300, 20, 8192, 7}));
  EXPECT_EQ(listed, by_stack(ledger.read(), &Usage::live));
}

TEST(Ledger, ResetsAPoolWhenNoMemoryCanBeMapped) {
  for (const std::uintptr_t blocks : {1, 10, 9000}) {
    TestLedger ledger;
    const StackId stack = ledger.stack(1, MemoryKind::pool);
    for (std::uintptr_t i = 1; i <= 10000; ++i) ledger->allocate_block({i * 24, 1, 1, stack}, runtime::BlockSet::pool);
    rlimit before{};
    getrlimit(RLIMIT_AS, &before);
    const rlimit none{0, before.rlim_max};
    setrlimit(RLIMIT_AS, &none);
    ledger->free_pool_blocks(2400, 2400 + blocks * 24);
    setrlimit(RLIMIT_AS, &before);
    EXPECT_EQ(ledger->stack(stack).live.bytes, 10000 - blocks);
    for (std::uintptr_t i = 1; i <= 10000; ++i)
      ASSERT_EQ(ledger->free_block(i * 24, nullptr, runtime::BlockSet::pool), i < 100 || i >= 100 + blocks);
  }
}

TEST(Ledger, CountsAnAddressThatIsHandedOutTwiceAsAMissedFree) {
  TestLedger ledger;
  ledger->allocate_block({64, 100, 1, ledger.stack(1)});
  ledger->allocate_block({64, 7, 1, ledger.stack(2)});
  EXPECT_EQ(by_stack(ledger.read(), &Usage::live), (std::vector<Bytes>{0, 7}));
  EXPECT_EQ(ledger->header().losses[static_cast<std::size_t>(layout::Loss::missed_free)], 1);
}

TEST(Ledger, StillCountsWhenItHasNoRoomForAnotherStack) {
  TestLedger ledger;
  for (std::uintptr_t i = 1; i <= layout::kMaxStacks; ++i) ledger->allocate_block({i, 1, 1, ledger.stack(i)});
  const Process process = ledger.read();
  EXPECT_EQ(sum_usage(process, MemoryKind::heap).allocations().value, layout::kMaxStacks);
  EXPECT_EQ(process.usage[0].allocations, kMemoryKinds);
}

// Under ThreadSanitizer this checks what the hooks read without the lock.
TEST(Ledger, CanBeReadWhileThreadsWriteAndThinIt) {
  TestLedger ledger(500);
  std::mutex lock;
  std::atomic<int> running = 3;
  const auto work = [&](std::uintptr_t thread) {
    for (std::uintptr_t step = 0; step < 30000; ++step) {
      const std::uintptr_t address = (thread << 20) + step % 1000 * 16;
      const bool passes = ledger.filter().first_passes(address) && ledger.filter().second_passes(address);
      const auto weight = static_cast<float>(ledger->interval() == 0 ? 1 : 2);
      const std::scoped_lock held(lock);
      EXPECT_TRUE(!ledger->free_block(address) || passes);
      ledger->allocate_block({address, step % 300, weight, ledger.stack(step % 5000 + 1)});
    }
    --running;
  };
  {
    const std::array threads{std::jthread(work, 1), std::jthread(work, 2), std::jthread(work, 3)};
    while (running > 0) EXPECT_NO_THROW(std::ignore = ledger.read());
  }
  const Process process = ledger.read();
  EXPECT_EQ(sum(by_stack(process, &Usage::at_peak)), peak_of(process, MemoryKind::heap).value);
}

}  // namespace
}  // namespace memtrace
