#include "runtime/ledger/ages.h"

#include "runtime/ledger/allowance.h"

namespace memtrace::runtime {
namespace {

using layout::Cohort;

// The bar doubles as the records are given out, so that one is always left for a stack that holds much.
constexpr std::int64_t kFirstBar = 32 << 10;
constexpr std::int64_t kFirstBarOfObjects = 16;
constexpr std::size_t kDoublings = 12;
constexpr std::size_t kShareOfAllowance = 16;

// From the old to the young, so that each place is emptied before another cohort moves into it.
[[gnu::noinline]] void advance(layout::Ages& ages, layout::Tick now) {
  std::array<Cohort, Cohort::kAll> moving;
  std::size_t count = 0;
  Cohort::for_each(ages.as_of, std::bit_width(ages.as_of ^ now) - 1, [&](Cohort cohort) {
    if (ages.live[cohort.place()] != 0) moving[count++] = cohort;
  });
  while (count-- > 0) {
    const std::int64_t bytes = std::exchange(ages.live[moving[count].place()], 0);
    ages.live[Cohort::of(moving[count].first(), now).place()] += bytes;
  }
  ages.as_of = now;
}

}  // namespace

void Ages::consider(layout::Stack& stack, std::uint32_t id, layout::Tick now) {
  const std::size_t room =
      std::min<std::size_t>(layout::kMaxAgedStacks, allowance::whole() / kShareOfAllowance / sizeof(layout::Ages));
  if (records_.size() >= room) return;
  const std::int64_t first_bar = counts_objects(stack.kind) ? kFirstBarOfObjects : kFirstBar;
  if (stack.live.bytes >= first_bar << (records_.size() * kDoublings / room))
    stack.ages = records_.append(file_, {id, now, now, {}, {}}) + 1;
}

void Ages::change_cohort(const layout::Stack& stack, layout::Tick born, std::int64_t bytes) {
  layout::Ages* ages = of(stack);
  if (ages == nullptr || born < ages->since) return;
  if (born > ages->as_of) advance(*ages, born);
  ages->live[Cohort::of(born, ages->as_of).place()] += bytes;
}

}  // namespace memtrace::runtime
