#include <fmt/core.h>

#include <algorithm>

#include "aggregator/rescue/liveness.h"
#include "aggregator/store/job_file.h"
#include "launcher/commands/holders.h"
#include "share/lib/os/log.h"
#include "share/lib/protocol/settings.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"
#include "share/lib/text/user_error.h"
#include "share/lib/transport/control_client.h"

namespace memtrace::cli {
namespace {

constexpr std::size_t kLongestMark = 115;

struct Verb {
  std::string_view name;
  wire::ControlRequest::Verb verb;
  const char* done;
};
constexpr std::array<Verb, 8> kVerbs{{{"pause", wire::ControlRequest::PAUSE, "Paused"},
                                      {"resume", wire::ControlRequest::RESUME, "Resumed"},
                                      {"snapshot", wire::ControlRequest::SNAPSHOT, "The file is up to date for"},
                                      {"mark", wire::ControlRequest::MARK, "Marked"},
                                      {"stacks", wire::ControlRequest::STACKS, ""},
                                      {"holders", wire::ControlRequest::HOLDERS, ""},
                                      {"stop", wire::ControlRequest::STOP, "Ended the collection of"},
                                      {"status", wire::ControlRequest::STATUS, ""}}};

wire::ControlRequest request_from(const ControlArguments& arguments, const Verb& verb) {
  wire::ControlRequest request;
  request.set_verb(verb.verb);
  const bool marks = verb.verb == wire::ControlRequest::MARK;
  if (arguments.files.size() != (marks ? 2 : 1)) {
    throw UserError("wrong number of arguments",
                    fmt::format("write `memtrace ctl {} {}FILE`", verb.name, marks ? "NAME " : ""));
  }
  if (marks) request.set_name(std::string(text::trimmed(arguments.files[0])));
  if (marks && (request.name().empty() || request.name().size() > kLongestMark)) {
    throw UserError("the mark's name is empty or too long", fmt::format("use 1 to {} bytes", kLongestMark));
  }
  request.set_ranks(text::format_rank_list(ranks_in(arguments.ranks)));
  for (const std::string& list : arguments.nodes) {
    for (const std::string& node : protocol::parse_nodes(list)) request.add_nodes(node);
  }
  return request;
}

template <typename Ranks>
std::string line_for(const char* words, const Ranks& given) {
  std::vector<int> ranks(given.begin(), given.end());
  std::ranges::sort(ranks);
  return ranks.empty() ? "" : fmt::format("{} {}.\n", words, text::ranks_phrase(ranks));
}

std::string result_lines(const wire::Answers& answers, const Verb& verb) {
  std::array<std::vector<int>, 2> by_state;
  const wire::Answer* largest = nullptr;
  for (const wire::Answer& answer : answers.answers()) {
    by_state[verb.verb == wire::ControlRequest::STATUS && answer.paused() ? 1 : 0].push_back(answer.rank());
    if (largest == nullptr || answer.pss() > largest->pss()) largest = &answer;
  }
  if (verb.verb != wire::ControlRequest::STATUS) return line_for(verb.done, by_state[0]);
  return line_for("Recording:", by_state[0]) + line_for("Paused:", by_state[1]) +
         line_for("Ended:", answers.ended_ranks()) +
         (largest == nullptr
              ? ""
              : fmt::format("The largest is rank {}, at {}.\n", largest->rank(), text::format_size(largest->pss())));
}

}  // namespace

int control_command(const ControlArguments& arguments) {
  const auto* verb = std::ranges::find(kVerbs, arguments.verb, &Verb::name);
  if (verb == kVerbs.end()) {
    throw UserError(fmt::format("'{}' is not an order", text::printable(arguments.verb)),
                    "choose from pause, resume, snapshot, mark, stacks, holders, stop and status");
  }
  const wire::ControlRequest request = request_from(arguments, *verb);
  const std::string& file = arguments.files.back();
  const Job job = aggregator::read_job_facts(file);
  if (job.finished && verb->verb == wire::ControlRequest::STATUS) {
    print("The collection has ended.\n");
    return 0;
  }
  if (job.finished)
    throw UserError(fmt::format("the collection of {} has ended", text::printable(file)),
                    "`memtrace attach` starts another on a job that still runs");
  const auto rendezvous = aggregator::rendezvous_of(fs::canonical(file), job);
  const auto send = [&](const wire::ControlRequest& order) {
    const auto answers = rendezvous ? transport::send_request(*rendezvous, order) : std::nullopt;
    if (!answers) {
      throw UserError(
          fmt::format("the collection of {} does not answer", text::printable(file)),
          rendezvous ? fmt::format("if the job still runs, type this on {}", text::printable(rendezvous->host()))
                     : "name the file where the job writes it, as the user who runs the job. It may have been killed");
    }
    if (!answers->problem().empty())
      throw UserError(text::printable(answers->problem()), "`memtrace ctl status` lists its ranks");
    return *answers;
  };
  if (verb->verb == wire::ControlRequest::HOLDERS) return scan_for_holders(request, arguments, send);

  const wire::Answers answers = send(request);
  bool is_done = !answers.answers().empty() || verb->verb == wire::ControlRequest::STATUS;
  if (verb->verb == wire::ControlRequest::STACKS) {
    // A snapshot brings the file up to date with the device calls that have not returned.
    wire::ControlRequest snapshot = request;
    snapshot.set_verb(wire::ControlRequest::SNAPSHOT);
    transport::send_request(*rendezvous, snapshot);
    const Report report(aggregator::read_job(file), options_from(arguments));
    is_done = print_stacks({answers.answers().begin(), answers.answers().end()}, arguments, &report);
  } else {
    print(result_lines(answers, *verb));
  }
  const std::string missed =
      line_for("no answer from", answers.silent_ranks()) +
      (verb->verb == wire::ControlRequest::STATUS ? "" : line_for("already ended:", answers.ended_ranks()));
  if (!missed.empty()) os::log_warning(std::string(text::trimmed(missed)));
  return is_done && answers.silent_ranks().empty() ? 0 : os::kExitFailure;
}

}  // namespace memtrace::cli
