#include <fmt/core.h>
#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include "agent/telemetry/device_watch.h"
#include "agent/telemetry/node_load.h"
#include "share/lib/os/clock.h"
#include "share/lib/proc/load.h"
#include "share/lib/protocol/probe_settings.h"

namespace memtrace {
namespace {

using namespace agent;

TEST(Gauges, KeepTheirTotalTheirExtremesAndAPercentileInBoundedRoom) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    std::mt19937 random(seed);
    Gauges gauges(64);
    std::vector<double> rates;
    double total = 0;
    double time_s = 100;
    gauges.count({"rate", "bytes/s"}, time_s, total);
    for (int step = 0; step < 20'000; ++step) {
      const double passed_s = 0.01 + static_cast<double>(random() % 100) / 10;
      const double rate = random() % 4 == 0 ? 0 : std::exp(static_cast<double>(random() % 2000) / 100);
      if (rate > 0) rates.push_back(rate);
      gauges.count({"rate", "bytes/s"}, time_s += passed_s, total += rate * passed_s);
    }
    RankTables tables;
    gauges.write_to(tables);
    std::ranges::sort(rates);
    const Gauge& gauge = tables.gauges.at(0);
    const double p98 = rates[static_cast<std::size_t>(std::ceil(0.98 * static_cast<double>(rates.size() - 1)))];
    EXPECT_NEAR(gauge.mean * (gauge.to_s - gauge.from_s), total, total * 1e-9);
    EXPECT_NEAR(gauge.max, rates.back(), rates.back() * 1e-6);
    EXPECT_NEAR(gauge.p98, p98, p98 * 0.006);
    EXPECT_THAT(tables.gauge_samples.size(), testing::AllOf(testing::Ge(32), testing::Le(64)));
  }
}

TEST(NodeLoad, GoesOnFromACounterThatWasReset) {
  const fs::path root = fs::path(testing::TempDir()) / ("memtrace-load-" + std::to_string(getpid()));
  fs::create_directories(root / "proc/net");
  const auto set = [&](int received) {
    std::ofstream(root / "proc/net/dev") << "Inter-|\n face |\n  ib0:" << received << " 1 0 0 0 0 0 0 7 1\n";
  };
  set(0);
  wire::Settings settings;
  protocol::apply_host_probes(settings, "network");
  RankRecord record;
  NodeLoad load(settings, record, root);
  double time_s = os::now_s();
  for (const int received : {5000, 6000, 10, 510}) {
    set(received);
    load.read(++time_s);
  }
  record.gauges.write_to(record.tables);
  const Gauge& gauge = *std::ranges::find(record.tables.gauges, "net_received", &Gauge::name);
  EXPECT_EQ(gauge.subject, "ib0");
  EXPECT_NEAR(gauge.mean * 3, 1500, 1e-3);
  EXPECT_EQ(gauge.min, 0);
  os::discard(root);
}

TEST(Stat, IsReadPastAnyNameAndIsNullWhenCutShort) {
  const std::string rest =
      " S 1 2 3 0 -1 4 5 6 7 8 150 50 300 100 20 0 1 0 999 4096000 25 18446744073709551615 0 0 0 0 0 0 0 0 0 0 0 0 17 "
      "3 0 0";
  for (const std::string name : {"a b", ") R 9 (", "((", "", "x\ny"}) {
    const auto stat = proc::parse_stat(fmt::format("12 ({}){}", name, rest)).value_or(proc::ProcessStat());
    EXPECT_EQ(std::tuple(stat.name, stat.cpu_s, stat.reaped_cpu_s, stat.resident, stat.core),
              std::tuple(name, 2.0, 4.0, 25 * getpagesize(), 3));
  }
  EXPECT_FALSE(proc::parse_stat(""));
  EXPECT_FALSE(proc::parse_stat("12 (a)" + rest.substr(0, 40)));
}

TEST(DeviceWatch, StartsAMonitorForADriverThatComesAfterOneWithout) {
  std::vector known(layout::kDrivers.begin(), layout::kDrivers.end());
  const auto later = static_cast<layout::Driver>(known.size());
  known.push_back({.driver = later, .name = "later", .component = "", .marker_symbols = {}, .monitor = "Later SMI"});
  const wire::Settings settings;
  RankRecord record;
  DeviceWatch watch(settings, record, known);
  const std::uint32_t in_use = layout::bit_of(layout::Driver::opencl) | layout::bit_of(later);
  watch.follow(in_use, in_use, os::now_s());
  watch.wait(os::now_s() + 60);
  // The helper knows no such driver, and ends.
  EXPECT_THAT(record.facts.warnings, testing::ElementsAre(testing::HasSubstr("totals from Later SMI are missing")));
}

}  // namespace
}  // namespace memtrace
