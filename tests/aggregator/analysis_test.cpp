#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <random>

#include "aggregator/analysis/compare/scaling.h"
#include "aggregator/analysis/leaks/rank_pattern.h"
#include "aggregator/analysis/leaks/suppressions.h"
#include "share/lib/text/user_error.h"

namespace memtrace {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string pattern_among_16(const std::vector<int>& some) {
  Job job;
  job.facts.size = 16;
  std::vector<int> all(16);
  std::iota(all.begin(), all.end(), 0);
  for (const int rank : all) job.ranks[rank].host = "cn" + std::to_string(rank / 4);
  const analysis::RankPattern pattern = analysis::pattern_of(job, some.empty() ? all : some, all);
  return pattern.name + (": " + pattern.common);
}

TEST(RankPattern, SaysWhatTheRanksHaveInCommon) {
  EXPECT_EQ(pattern_among_16({}), "uniform: ");
  EXPECT_EQ(pattern_among_16({0}), "outlier: rank 0");
  EXPECT_EQ(pattern_among_16({3, 9}), "outlier: ");
  EXPECT_EQ(pattern_among_16({4, 5, 6, 7}), "subset: every rank on cn1");
  EXPECT_EQ(pattern_among_16({0, 4, 8, 12}), "subset: the first rank of each node");
  EXPECT_EQ(pattern_among_16({1, 3, 5, 7, 9, 11, 13, 15}), "subset: the odd ranks");
  EXPECT_EQ(pattern_among_16({1, 2, 7, 11, 12}), "subset: ");
}

TEST(RankPattern, CountsRanksThatWereNotJudged) {
  Job job;
  job.facts.size = 4;
  for (int rank = 0; rank < 4; ++rank) job.ranks[rank].host = "cn" + std::to_string(rank);
  EXPECT_STREQ(analysis::pattern_of(job, {0, 1}, {1}).name, "uniform");
  EXPECT_STREQ(analysis::pattern_of(job, {0}, {1}).name, "outlier");
  EXPECT_EQ(analysis::pattern_of(job, {0, 2}, {1, 2, 3}).common, "the even ranks");
}

bool covers(std::string_view text) {
  analysis::Suppressions suppressions;
  suppressions.add_file("lsan.supp", text);
  return suppressions.cover(
      {{"ns::Grid::operator[]", "/src/grid.cpp", 3, "/lib/libgrid.so.2"}, {"main", "", 0, "/bin/app"}});
}

TEST(Suppressions, MatchAsLeakSanitizersDo) {
  for (const char* text : {"leak:Grid", "leak:ns::*::operator[]", "leak:^main$", "leak:libgrid.so", "leak:src/grid.cpp",
                           "leak:main(", "leak:main(int, char**)", "leak:Grid::operator[](int) const"})
    EXPECT_TRUE(covers(text)) << text;
  for (const char* text : {"", "leak:^Grid", "leak:mai$", "leak:m?in", "leak:other"})
    EXPECT_FALSE(covers(text)) << text;
}

TEST(Suppressions, MatchOneLineOfOneFile) {
  for (const char* text : {"leak:grid.cpp:3", "leak:src/grid.cpp:3", "leak:/src/grid.cpp:3", "leak:./grid.cpp:3:14",
                           "leak:*.cpp:3$", "leak: \"grid.cpp:3\""})
    EXPECT_TRUE(covers(text)) << text;
  for (const char* text : {"leak:grid.cpp:30", "leak:grid.cpp:4:3", "leak:rid.cpp:3", "leak:grid.c:3", "leak:main:0"})
    EXPECT_FALSE(covers(text)) << text;
}

TEST(Suppressions, AreReadAsPeopleTypeThem) {
  for (const char* text :
       {"\xef\xbb\xbfleak:Grid", "# why\r\n\r\n  leak : Grid \r\n", "\tleak:Grid # known\n\n", "leak:a\rLeak:Grid"})
    EXPECT_TRUE(covers(text)) << text;
}

TEST(Suppressions, NameTheLineThatIsNone) {
  for (const char* line : {"race:Grid", "Grid", "leak:"}) {
    EXPECT_THAT([&] { covers(std::string("# x\r\n\r\n") + line); },
                ThrowsMessage<UserError>(HasSubstr(std::string("lsan.supp:3: '") + line)));
  }
}

TEST(Scaling, FindsEachShapeBehindALargeConstant) {
  const std::map<std::string, double (*)(double, double)> shapes{
      {"linear", [](double n, double) { return n; }},
      {"n log n", [](double n, double) { return n * std::log2(n); }},
      {"quadratic", [](double n, double) { return n * n; }},
      {"cubic", [](double n, double) { return n * n * n; }},
      {"quadratic / ranks", [](double n, double ranks) { return n * n / ranks; }}};
  std::mt19937 random(1);
  for (const auto& [name, shape] : shapes) {
    for (int trial = 0; trial < 100; ++trial) {
      const auto constant = static_cast<double>(random() % 1'000'000'000);
      const double factor = static_cast<double>(10'000'000 + random() % 100'000'000) / shape(8000, 2);
      std::vector<analysis::Observation> runs;
      for (const analysis::Scale at :
           {analysis::Scale{1000, 2}, analysis::Scale{2000, 4}, analysis::Scale{4000, 2}, analysis::Scale{8000, 2}})
        runs.push_back({at, constant + factor * shape(at.size, at.ranks), 4096});
      const analysis::Fit fit = analysis::fit_scaling(runs).front();
      ASSERT_EQ(fit.shape->name, name);
      EXPECT_NEAR(fit.at({64000, 8}) / (constant + factor * shape(64000, 8)), 1, 1e-6);
    }
  }
}

TEST(Scaling, MakesNoTermOutOfNoise) {
  EXPECT_STREQ(analysis::fit_scaling({{{1, 1}, 100, 5}, {{2, 1}, 98, 5}, {{4, 1}, 104, 5}}).front().shape->name,
               "constant");
}

}  // namespace
}  // namespace memtrace
