#include "launcher/supervise/supervisor.h"

#include <fmt/core.h>
#include <unistd.h>

#include "launcher/supervise/in_container.h"
#include "share/lib/job/launch.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/log.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/limits.h"

namespace memtrace::cli {
namespace {

// A launcher learns of a failure only when the supervisor ends.
constexpr double kWaitAfterFailureS = 1;

void warn_once(const job::Identity& identity, const std::string& warning) {
  if (job::first_on_node_to_say(identity, warning)) os::log_warning(warning);
}

// The outcome is UNKNOWN if the agent has gone or is frozen, and WAITING if the rank could wait no longer.
wire::Outcome hand_over(const os::Descriptor& agent, const Ending& ending, const job::Identity& identity,
                        wire::Outcome outcome) {
  wire::ProgramEnded message;
  message.set_wait_status(ending.wait_status);
  message.set_max_rss(ending.max_rss);
  agent.send(message.SerializeAsString());

  const double ended_s = os::now_s();
  bool failed = ending.wait_status != 0;
  while (outcome.state() == wire::Outcome::UNKNOWN || outcome.state() == wire::Outcome::WAITING) {
    const bool hurries = failed && protocol::failure_is_urgent(identity.size) && !outcome.summary_follows();
    if (!agent.readable_by(hurries ? ended_s + kWaitAfterFailureS
                                   : os::now_s() + protocol::silence_timeout_s(identity.size))) {
      return hurries ? outcome : wire::Outcome();
    }
    const auto next = protocol::parse<wire::Outcome>(agent.receive());
    if (!next) return {};
    if (next->state() != wire::Outcome::UNKNOWN) outcome = *next;
    failed = failed || outcome.failed();
  }
  return outcome;
}

void report(const wire::Outcome& outcome, const wire::Launch& launch, const job::Identity& identity) {
  if (!outcome.warning().empty()) os::log_warning(outcome.warning());
  if (outcome.state() == wire::Outcome::UNKNOWN) {
    warn_once(identity, "a rank's agent was killed or does not answer, so that rank's data stops early");
  } else if (outcome.state() == wire::Outcome::WAITING && !launch.settings().quiet()) {
    warn_once(identity,
              fmt::format("a rank failed, and its data is still on its way. Look for {}, or for a spool beside it",
                          launch.settings().output()));
  }
}

}  // namespace

Supervised supervise(const std::vector<std::string>& command, const wire::Settings& settings,
                     const job::Identity& identity) {
  const wire::Launch launch = job::plan_launch(settings, identity, command, true);
  warn_of_hidden_launcher(identity);
  const SignalHold signals;
  std::optional<job::PreparedRank> rank;
  const auto unprofiled = [&](const std::exception& error) {
    warn_once(identity, os::explain(error) + "\n  The program runs unprofiled.");
  };
  try {
    const std::string key = job::key_of_this_run(identity, getpid());
    if (job::is_chosen(launch) || identity.rank == 0) rank.emplace(launch, key);
  } catch (const std::exception& error) {
    unprofiled(error);
  }

  const pid_t program =
      start_program(command, rank && job::is_chosen(launch) ? std::optional(rank->folder()) : std::nullopt, signals);
  std::optional<Witness> witness(std::in_place);
  os::Descriptor agent;
  try {
    if (rank) agent = rank->start_helpers(program);
  } catch (const std::exception& error) {
    unprofiled(error);
  }
  // A pipe must close when the program closes it.
  os::close_descriptors_except({STDERR_FILENO, agent.get(), witness->descriptor(), rank ? rank->job_lock() : -1,
                                rank ? rank->aggregator().get() : -1});

  // The agent may warn of a limit, or end its collection before the program ends.
  wire::Outcome early;
  const Ending ending = wait_for_program(program, *witness, agent, [&] {
    const auto word = protocol::parse<wire::Outcome>(agent.receive());
    if (word && word->state() == wire::Outcome::UNKNOWN) os::log_warning(word->warning());
    if (word && word->state() != wire::Outcome::UNKNOWN) early = *word;
    return word.has_value();
  });
  witness.reset();
  const wire::Outcome outcome = agent ? hand_over(agent, ending, identity, early) : wire::Outcome();
  if (agent) report(outcome, launch, identity);
  if (rank && ending.wait_status == 0 && !outcome.failed() && (!agent || outcome.state() == wire::Outcome::STORED)) {
    keep_container_for(agent);
    keep_container_for(rank->aggregator());
  }
  return {ending, outcome.summary()};
}

}  // namespace memtrace::cli
