// What an agent keeps of ledgers that have more stacks than it has room for.
#include <gmock/gmock.h>

#include <list>

#include "agent/ledger/ledger_intake.h"
#include "test_ledger.h"

namespace memtrace {
namespace {

constexpr std::uintptr_t kAllocator = 7;

class Crowded : public testing::Test {
 protected:
  // Of `depth` frames, of which only the innermost is shared.
  static void allocate(TestLedger& ledger, std::uintptr_t path, std::size_t bytes, std::size_t depth = 40) {
    std::vector<void*> addresses;
    std::vector<runtime::Call> calls;
    for (std::size_t frame = 0; frame < depth; ++frame) {
      const std::uintptr_t address = frame == 0 ? kAllocator : frame + 1 < depth ? 8 : path;
      addresses.push_back(reinterpret_cast<void*>(address));
      calls.push_back({.module = {}, .address = address});
    }
    static std::uintptr_t block = 0;
    ledger->allocate_block({block += 16, bytes, 1, ledger->add_stack({addresses, false, {}}, MemoryKind::heap, calls)});
  }

  ProcessRecord& read(TestLedger& ledger) {
    ProcessRecord& record = rank_.processes.at(rank_.add_process());
    intakes_.emplace_back(rank_, record)
        .adopt(LedgerReader::open(os::Descriptor::open(ledger.file(), O_RDONLY)).value());
    intakes_.back().read(1, LedgerIntake::Reading::settled);
    return record;
  }

  // Of the row that holds just so much, innermost first. A cut is a 0.
  std::vector<std::uint64_t> addresses_of(const ProcessRecord& record, Bytes live) const {
    std::vector<std::uint64_t> addresses;
    const auto row = std::ranges::find(record.usage, live, &Usage::live);
    for (FrameId id = row == record.usage.end() ? kRootFrame : row->stack; id != kRootFrame;
         id = rank_.tree.frames()[id].parent)
      addresses.push_back(rank_.tree.locations()[rank_.tree.frames()[id].location].address);
    return addresses;
  }

  void crowd() {
    for (std::uintptr_t process = 1; process <= 8; ++process) {
      TestLedger ledger;
      for (std::uintptr_t stack = 0; stack < 1500; ++stack) allocate(ledger, process << 20 | stack, 100);
      Bytes live = 0;
      for (const Usage& usage : read(ledger).usage) live += usage.live;
      EXPECT_EQ(live, 1500 * 100);
    }
  }

  RankRecord rank_;
  std::list<LedgerIntake> intakes_;
};

TEST_F(Crowded, FoldsLightStacksByTheirInnermostFrameUntilTheyWeighEnough) {
  crowd();
  EXPECT_LT(rank_.tree.frames().size(), 8 * 1500 * 40 / 2);
  TestLedger ledger;
  allocate(ledger, 100, 1000, 3);
  allocate(ledger, 200, 2000, 3);
  ledger->mark("here");
  const ProcessRecord& record = read(ledger);
  EXPECT_THAT(addresses_of(record, 3000), testing::ElementsAre(kAllocator, 0));
  EXPECT_THAT(record.tables.marked_levels, testing::ElementsAre(testing::Field(&MarkedLevel::live, 3000)));

  allocate(ledger, 200, 100'000, 3);
  intakes_.back().read(2, LedgerIntake::Reading::settled);
  EXPECT_THAT(addresses_of(record, 1000), testing::ElementsAre(kAllocator, 0));
  EXPECT_THAT(addresses_of(record, 102'000), testing::ElementsAre(kAllocator, 8, 200));
}

TEST_F(Crowded, KeepsEveryStackWhenItIsNotBounded) {
  rank_.is_bounded = false;
  crowd();
  EXPECT_EQ(rank_.processes.rbegin()->second.usage.size(), 1500 + kMemoryKinds);
}

}  // namespace
}  // namespace memtrace
