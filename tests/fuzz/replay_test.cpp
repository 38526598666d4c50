// Replays the kept inputs, and seeded mutations of them, without libFuzzer.
#include <gtest/gtest.h>

#include <random>

#include "share/lib/os/files.h"
#include "targets.h"

namespace memtrace {
namespace {

struct Target {
  const char* name;
  bool (*feed)(std::string_view);
};

class Parser : public testing::TestWithParam<Target> {};

TEST_P(Parser, TakesItsValidInputAndSurvivesTheRest) {
  const fs::path folder = fs::path(CORPUS) / GetParam().name;
  EXPECT_TRUE(GetParam().feed(os::read_file(folder / "valid").value()));
  std::mt19937 random(1);
  for (const std::string& name : os::names_in(folder)) {
    const std::string input = os::read_file(folder / name).value();
    for (int trial = 0; trial < 1000; ++trial) {
      std::string changed = input;
      for (int change = 0; change < trial % 8; ++change)
        changed[random() % changed.size()] = static_cast<char>(random());
      if (trial % 10 == 9) changed.resize(random() % changed.size());
      ASSERT_NO_THROW(GetParam().feed(changed)) << name << ", trial " << trial;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, Parser,
                         testing::Values(Target{"arguments", fuzz::arguments}, Target{"ledger", fuzz::ledger},
                                         Target{"proc", fuzz::proc}, Target{"stream", fuzz::stream}),
                         [](const auto& target) { return target.param.name; });

}  // namespace
}  // namespace memtrace
