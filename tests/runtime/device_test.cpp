#include <gtest/gtest.h>

#include <map>
#include <random>

#include "test_ledger.h"

namespace memtrace {
namespace {

using runtime::Tenure;

TEST(DeviceBlocks, AreFoundFromInsideAndAddUpThroughAnyHistory) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    std::mt19937 random(seed);
    TestLedger ledger;
    const runtime::StackId stack = ledger.stack(1, MemoryKind::device);
    runtime::DeviceBlocks& blocks = ledger->device_blocks();
    std::map<std::uintptr_t, std::pair<std::uint64_t, std::uintptr_t>> live;  // size and owner
    for (int step = 0; step < 30'000; ++step) {
      const std::uintptr_t start = (random() % 20'000 + 1) * 1024;
      const std::uintptr_t inside = start + random() % 1024;
      const auto known = live.find(start);
      const runtime::DeviceBlock* found = blocks.find({inside});
      ASSERT_EQ(found != nullptr && found->references != 0,
                known != live.end() && inside < start + known->second.first);
      if (step % 10'000 == 9'999) {
        blocks.release_all_of(1);
        std::erase_if(live, [](const auto& block) { return block.second.second == 1; });
      } else if (known != live.end() && random() % 8 != 0) {
        blocks.release({start});
        live.erase(known);
      } else {  // perhaps over a block whose free was missed
        const auto [size, owner] = live[start] = {random() % 1024 + 1, random() % 2};
        blocks.add({start}, {.size = size, .owner = owner, .stack = stack, .device = 3});
      }
    }
    Bytes sum = 0;
    for (const auto& [start, block] : live) sum += static_cast<Bytes>(block.first);
    EXPECT_EQ(ledger.read().usage.back().live, sum);
    EXPECT_EQ(blocks.pages()->devices[3].live, sum);
  }
}

TEST(DeviceBlocks, KeepAHandlesMemoryWhileItIsHeldOrMapped) {
  TestLedger ledger;
  const runtime::StackId stack = ledger.stack(1, MemoryKind::device);
  runtime::DeviceBlocks& blocks = ledger->device_blocks();
  blocks.add({7, true}, {.size = 100, .stack = stack});
  for (const std::uintptr_t address : {1000, 1100})
    blocks.add({address}, {.size = 100, .owner = 7, .stack = stack, .tenure = Tenure::mapping});
  blocks.release({7, true});
  blocks.forget({1000}, 100);
  EXPECT_EQ(ledger.read().usage.back().live, 100);
  blocks.forget({1100}, 100);
  EXPECT_EQ(ledger.read().usage.back().live, 0);
  EXPECT_EQ(ledger.read().usage.back().allocated, 100);
}

TEST(Ledger, FindsTheHeapBlockAroundAnAddressWithinItsReach) {
  std::mt19937 random(1);
  TestLedger ledger;
  const runtime::StackId stack = ledger.stack(1);
  std::uintptr_t start = 1 << 20;
  for (int step = 0; step < 3000; ++step) {
    const std::uint64_t size = 1 + random() % (1U << (random() % 22));
    ledger->allocate_block({start, size, 1, stack});
    const std::uint64_t offset = random() % size;
    const std::uint64_t reach = 16 + random() % 8192;
    const auto found = ledger->heap_block_at(start + offset, reach);
    ASSERT_EQ(found.has_value(), size >= runtime::kAlwaysRecorded || offset < reach)
        << size << " " << offset << " " << reach;
    ASSERT_EQ(found ? found->end : start + size, start + size);
    ASSERT_FALSE(ledger->heap_block_at(start + size, reach));
    start += (size + 16 + random() % 4096) / 16 * 16;
  }
}

}  // namespace
}  // namespace memtrace
