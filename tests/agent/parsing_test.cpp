#include <gmock/gmock.h>

#include <random>

#include "agent/symbols/demangle.h"
#include "share/lib/job/identity.h"
#include "share/lib/proc/proc.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"
#include "share/lib/text/user_error.h"

namespace memtrace {
namespace {

using namespace agent;

template <typename Value>
using Cases = std::initializer_list<std::pair<const char*, Value>>;

TEST(Sizes, AreReadAsPeopleTypeThem) {
  for (const auto& [text, bytes] : Cases<std::int64_t>{{"4096", 4096},
                                                       {"512K", 524288},
                                                       {"512k", 524288},
                                                       {"1.5GiB", 1610612736},
                                                       {"12 GB", 12'000'000'000},
                                                       {" 2 mib\r\n", 2097152},
                                                       {"1e6", 1'000'000},
                                                       {"16Mi", 16777216},
                                                       {"2Gi", 2147483648},
                                                       {"1 PiB", 1LL << 50},
                                                       {"3 Megabytes", 3'000'000},
                                                       {"100 bytes", 100},
                                                       {"1G512M", 1610612736},
                                                       {"7B", 7}}) {
    EXPECT_EQ(text::parse_size(text), bytes) << text;
  }
  for (const char* text :
       {"", "K", "-1", "1,5G", "12 parsecs", "1e99", "nan", "inf", "0x10", "1 2", "1G5", "1M1G", "1 b byte", "1Mii"}) {
    EXPECT_THROW(text::parse_size(text), UserError) << text;
  }
}

TEST(Times, AreReadAsPeopleTypeThem) {
  for (const auto& [text, seconds] : Cases<double>{{"20ms", 0.02},
                                                   {"90", 90},
                                                   {"5m", 300},
                                                   {"1.5 H", 5400},
                                                   {"01:30:00", 5400},
                                                   {"90:05", 5405},
                                                   {"48:00:00", 172800},
                                                   {"2-12:00:00", 216000},
                                                   {"2-12", 216000},
                                                   {"1-2:3", 93780},
                                                   {"1:30.5", 90.5},
                                                   {"1h30m", 5400},
                                                   {"1d 2h 3m 4.5s", 93784.5},
                                                   {"1 hour 30 Minutes", 5400},
                                                   {"2 weeks", 1209600},
                                                   {"1e-3", 0.001},
                                                   {"500us", 0.0005},
                                                   {"500µs", 0.0005}}) {
    EXPECT_DOUBLE_EQ(text::parse_time(text), seconds) << text;
  }
  for (const char* text : {"", "soon", "-5", "1:75", "1:2:3:4", "1-24", "1:2-3", "1-2-3", ":", "1:", "1:nan", "1h30",
                           "30m1h", "1h1h", "1h-5m", "1h.5m", "h"})
    EXPECT_THROW(text::parse_time(text), UserError) << text;
}

TEST(Sizes, AreShownInThreeOrFourDigits) {
  for (const auto& [text, bytes] :
       Cases<std::int64_t>{{"1023 B", 1023}, {"1.0 KiB", 1024}, {"100 KiB", 102390}, {"1.0 MiB", 1048500}}) {
    EXPECT_EQ(text::format_size(bytes), text);
  }
}

TEST(RankLists, AreReadAsPeopleTypeThem) {
  EXPECT_THAT(text::parse_rank_list(" [7, 0,4 - 6,5,] "), testing::ElementsAre(0, 4, 5, 6, 7));
  EXPECT_THAT(text::parse_rank_list("0 2\n4-5  7"), testing::ElementsAre(0, 2, 4, 5, 7));
  for (const char* text : {"", "a", "3-1", "-1", "1--2", "1,,2", "0-99999999999"})
    EXPECT_THROW(text::parse_rank_list(text), UserError) << text;
}

TEST(RankLists, SurviveARoundTrip) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<int> ranks{static_cast<int>(random() % 3)};
    while (random() % 20 != 0) ranks.push_back(ranks.back() + 1 + static_cast<int>(random() % 3 / 2 * (random() % 9)));
    EXPECT_EQ(text::parse_rank_list(text::format_rank_list(ranks)), ranks);
  }
}

TEST(Names, StayTextOnATerminalAndInAShell) {
  EXPECT_EQ(text::printable("a\x1b[2J\n\xc2\x9b é"), "a\\x1b[2J\\x0a\\u009b é");
  EXPECT_EQ(text::printable("ééééééé", 9), "é...é");
  EXPECT_EQ(text::shell_word("it's $(here)"), "'it'\\''s $(here)'");
}

TEST(Demangling, GivesTheNameAsWritten) {
  for (const auto& [symbol, name] : Cases<const char*>{{"__grid_MOD_relax._omp_fn.0", "grid::relax"},
                                                       {"grid_mp_relax_", "grid::relax"},
                                                       {"legacy_", "legacy"},
                                                       {"inner.3", "inner"}}) {
    EXPECT_EQ(demangle(symbol, true), name);
  }
  for (const auto& [symbol, name] : Cases<const char*>{{"_ZN9LAMMPS_NS7AtomVec4growEi", "LAMMPS_NS::AtomVec::grow"},
                                                       {"_Z4nameB5cxx11v.cold", "name"},
                                                       {"_Z3maxIiET_S0_S0_", "max<int>"},
                                                       {"step.constprop.0", "step"},
                                                       {"from_c_", "from_c_"},
                                                       {"_Zjunk", "_Zjunk"}}) {
    EXPECT_EQ(demangle(symbol, false), name);
  }
}

TEST(Proc, ReadsAnOldKernelsFiles) {
  const proc::ProcessStatus status =
      proc::parse_status("Name:\ta (b): c\nState:\tS (sleeping)\nVmHWM:\t  20 kB\nVmRSS:\t  12 kB\n");
  EXPECT_TRUE(status.alive);
  EXPECT_EQ(status.name, "a (b): c");
  EXPECT_EQ(status.memory.value().anonymous, 12 * 1024);
  const auto pages = proc::parse_page_totals(
      "00400000-00401000 r-xp 0 fd:01 7 /a\nPss: 4 kB\nSwapPss: 9 kB\nPss_Anon: 1 kB\nPss: 8 kB\n");
  EXPECT_EQ(pages.value().pss, 12 * 1024);
  EXPECT_FALSE(proc::parse_status("State:\tZ (zombie)\nThreads:\t1\n").alive);
}

job::Identity identify_with(Cases<const char*> variables) {
  for (const auto& [name, value] : variables) setenv(name, value, 1);
  job::Identity identity = job::identify(getpid());
  for (const auto& [name, value] : variables) unsetenv(name);
  return identity;
}

TEST(Identity, PrefersMpirunsRankToTheBatchScripts) {
  const job::Identity identity = identify_with({{"SLURM_JOB_ID", "77"},
                                                {"SLURM_PROCID", "0"},
                                                {"SLURM_STEP_ID", "0"},
                                                {"SLURM_STEP_NUM_TASKS", "2"},
                                                {"OMPI_COMM_WORLD_RANK", "5"},
                                                {"PMIX_NAMESPACE", "1"},
                                                {"OMPI_COMM_WORLD_SIZE", "8"},
                                                {"OMPI_COMM_WORLD_LOCAL_RANK", "1"},
                                                {"OMPI_COMM_WORLD_LOCAL_SIZE", "4"}});
  EXPECT_THAT(identity, testing::FieldsAre(testing::_, "77", 5, 8, true, true, false));
}

TEST(Identity, TakesABatchScriptAsAJobOfItsOwn) {
  EXPECT_THAT(identify_with({{"SLURM_JOB_ID", "../7"}, {"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "8"}}),
              testing::FieldsAre(testing::_, "..-7", 0, 1, false, false, false));
}

}  // namespace
}  // namespace memtrace
