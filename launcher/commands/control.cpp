#include <fmt/core.h>

#include <algorithm>

#include "agent/job/rendezvous.h"
#include "agent/node/steering.h"
#include "agent/os/log.h"
#include "agent/text/node_list.h"
#include "agent/text/printable.h"
#include "agent/text/rank_list.h"
#include "agent/text/units.h"
#include "agent/text/user_error.h"
#include "aggregator/store/job_file.h"
#include "launcher/commands/reading.h"
#include "runtime/layout/rank_folder.h"

namespace memtrace {
namespace {

constexpr std::size_t kLongestMark = 115;

struct Verb {
  std::string_view name;
  wire::Order::Verb verb;
  const char* done;
};
constexpr std::array<Verb, 7> kVerbs{{{"pause", wire::Order::PAUSE, "Paused"},
                                      {"resume", wire::Order::RESUME, "Resumed"},
                                      {"snapshot", wire::Order::SNAPSHOT, "The file is up to date for"},
                                      {"mark", wire::Order::MARK, "Marked"},
                                      {"stacks", wire::Order::STACKS, ""},
                                      {"stop", wire::Order::STOP, "Ended the collection of"},
                                      {"status", wire::Order::STATUS, ""}}};

wire::Order order_from(const ControlArguments& arguments, const Verb& verb) {
  wire::Order order;
  order.set_verb(verb.verb);
  const bool marks = verb.verb == wire::Order::MARK;
  if (arguments.files.size() != (marks ? 2 : 1)) {
    throw UserError("wrong number of arguments",
                    fmt::format("write `memtrace ctl {} {}FILE`", verb.name, marks ? "NAME " : ""));
  }
  if (marks) order.set_name(std::string(trimmed(arguments.files[0])));
  if (marks && (order.name().empty() || order.name().size() > kLongestMark)) {
    throw UserError("the mark's name is empty or too long", fmt::format("use 1 to {} bytes", kLongestMark));
  }
  order.set_ranks(format_rank_list(ranks_in(arguments.ranks)));
  for (const std::string& list : arguments.nodes) {
    for (const std::string& node : parse_node_list(list)) order.add_nodes(node);
  }
  return order;
}

template <typename Ranks>
std::string line_for(const char* words, const Ranks& given) {
  std::vector<int> ranks(given.begin(), given.end());
  std::ranges::sort(ranks);
  return ranks.empty() ? "" : fmt::format("{} {}.\n", words, ranks_phrase(ranks));
}

std::string result_lines(const wire::Answers& answers, const Verb& verb) {
  std::array<std::vector<int>, 2> by_state;
  const wire::Answer* largest = nullptr;
  for (const wire::Answer& answer : answers.answers()) {
    by_state[verb.verb == wire::Order::STATUS && answer.paused() ? 1 : 0].push_back(answer.rank());
    if (largest == nullptr || answer.pss() > largest->pss()) largest = &answer;
  }
  if (verb.verb != wire::Order::STATUS) return line_for(verb.done, by_state[0]);
  return line_for("Recording:", by_state[0]) + line_for("Paused:", by_state[1]) +
         line_for("Ended:", answers.ended_ranks()) +
         (largest == nullptr
              ? ""
              : fmt::format("The largest is rank {}, at {}.\n", largest->rank(), format_size(largest->pss())));
}

}  // namespace

int control_command(const ControlArguments& arguments) {
  const auto* verb = std::ranges::find(kVerbs, arguments.verb, &Verb::name);
  if (verb == kVerbs.end()) {
    throw UserError(fmt::format("'{}' is not an order", printable(arguments.verb)),
                    "choose from pause, resume, snapshot, mark, stacks, stop and status");
  }
  const wire::Order order = order_from(arguments, *verb);
  const std::string& file = arguments.files.back();
  const Job job = read_job_facts(file);
  if (job.finished && verb->verb == wire::Order::STATUS) {
    print("The collection has ended.\n");
    return 0;
  }
  if (job.finished)
    throw UserError(fmt::format("the collection of {} has ended", printable(file)),
                    "`memtrace attach` starts another on a job that still runs");
  const auto rendezvous =
      read_rendezvous(beside_output(fs::canonical(file), job.facts.key, layout::kRendezvousFile), job.facts.key);
  const auto answers = rendezvous ? give_order(*rendezvous, order) : std::nullopt;
  if (!answers) {
    throw UserError(
        fmt::format("the collection of {} does not answer", printable(file)),
        rendezvous ? fmt::format("if the job still runs, type this on {}", printable(rendezvous->host()))
                   : "name the file where the job writes it, as the user who runs the job. It may have been killed");
  }
  if (!answers->problem().empty())
    throw UserError(printable(answers->problem()), "`memtrace ctl status` lists its ranks");

  bool is_done = !answers->answers().empty() || verb->verb == wire::Order::STATUS;
  if (verb->verb == wire::Order::STACKS) {
    // A snapshot brings the file up to date with the device calls that have not returned.
    wire::Order snapshot = order;
    snapshot.set_verb(wire::Order::SNAPSHOT);
    give_order(*rendezvous, snapshot);
    const Report report(read_job(file), options_from(arguments));
    is_done = print_stacks({answers->answers().begin(), answers->answers().end()}, arguments, &report);
  } else {
    print(result_lines(*answers, *verb));
  }
  const std::string missed =
      line_for("no answer from", answers->silent_ranks()) +
      (verb->verb == wire::Order::STATUS ? "" : line_for("already ended:", answers->ended_ranks()));
  if (!missed.empty()) log_warning(std::string(trimmed(missed)));
  return is_done && answers->silent_ranks().empty() ? 0 : kExitFailure;
}

}  // namespace memtrace
