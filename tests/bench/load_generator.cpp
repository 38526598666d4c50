// Plays a large job to real leaders and the real aggregator, with the agent's own encoder and pace.
// Usage: memtrace-load-generator RANKS SECONDS OUTPUT [HISTORY [NODES]]. It connects by TCP, so run it in a network
// namespace. With HISTORY, the ranks have already run for that many seconds. One rank leaks all along, and in a run of
// four periods or more another begins to in the third. With NODES, that many nodes then fill their memory in 4 s, and
// it ends as if they had been killed. It prints a word at each stage, and the aggregator logs its commits to standard
// error.
#include <sys/resource.h>
#include <unistd.h>

#include "share/lib/job/launch.h"
#include "share/lib/job/rendezvous.h"
#include "share/lib/os/log.h"
#include "share/lib/text/user_error.h"
#include "simulated_cluster.h"

namespace memtrace::simulated {
namespace {

void allow_a_socket_for_each_node() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// It leaves by _exit: a thousand sockets need not be closed one by one.
[[noreturn]] void generate(int ranks, double seconds, const std::string& output, double history_s, int filling) {
  allow_a_socket_for_each_node();
  job::Identity identity = job::identify(getpid());
  identity.size = ranks;
  identity.spans_nodes = true;
  wire::Settings settings;
  settings.set_output(output);
  settings.set_verbose(true);
  const job::JobFolder folder = job::JobFolder::join(identity.key);
  wire::Launch launch = job::plan_launch(settings, identity, {"simulated"}, true);
  launch.mutable_job()->set_key(identity.key);
  launch.set_job_folder(folder.path());
  launch.set_started_s(launch.started_s() - history_s);
  job::start_aggregator(launch, folder);

  std::optional<wire::Rendezvous> rendezvous;
  for (int tries = 0; tries < 1000 && !(rendezvous = job::find_rendezvous(launch, false)); ++tries) usleep(10'000);
  Cluster cluster(launch, rendezvous.value(), history_s);
  const double period_s = protocol::send_period_s(ranks);
  const int rounds = std::max(1, static_cast<int>(seconds / period_s));
  const double first_s = os::now_s() - launch.started_s();
  for (int round = 1; round <= rounds; ++round) {
    if (round == 2) announce("known");
    if (round == rounds) announce("ending");
    if (round == 3 && rounds > 3) cluster.start_sudden_leak();
    cluster.send_round(first_s + (round - 1) * period_s, first_s + round * period_s, round == rounds && filling == 0);
  }
  if (filling > 0) {
    cluster.fill_nodes(first_s + rounds * period_s, filling);
    _exit(0);
  }
  for (const double deadline_s = os::now_s() + 120; !cluster.work(os::now_s() + 0.05);) {
    if (os::now_s() > deadline_s) throw std::runtime_error("the aggregator did not store every rank");
  }
  announce("stored");
  _exit(0);
}

}  // namespace
}  // namespace memtrace::simulated

int main(int argc, char** argv) {
  return memtrace::os::guarded_main([&]() -> int {
    if (argc < 4 || argc > 6)
      throw memtrace::UserError("wrong arguments", "give RANKS SECONDS OUTPUT [HISTORY [NODES]]");
    memtrace::simulated::generate(std::stoi(argv[1]), std::stod(argv[2]), argv[3], argc >= 5 ? std::stod(argv[4]) : 0,
                                  argc == 6 ? std::stoi(argv[5]) : 0);
  });
}
