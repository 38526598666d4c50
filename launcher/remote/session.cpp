#include "launcher/remote/session.h"

#include <fmt/format.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <set>

#include "share/lib/job/launch.h"
#include "share/lib/job/rendezvous.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/log.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/limits.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {
namespace {

using Targets = std::vector<wire::Target>;

constexpr double kDetachS = 120;
constexpr double kAggregatorStartS = 20;

Targets targets_in(const std::map<std::string, wire::FromAttacher>& answers) {
  Targets targets;
  for (const auto& [host, answer] : answers)
    targets.insert(targets.end(), answer.targets().begin(), answer.targets().end());
  std::ranges::sort(targets, {}, &wire::Target::rank);
  return targets;
}

std::vector<int> ranks_without_problem(const Targets& targets) {
  std::vector<int> ranks;
  for (const wire::Target& target : targets) {
    if (target.problem().empty()) ranks.push_back(target.rank());
  }
  return ranks;
}

std::string whom(const FoundJob& job, const Targets& targets) {
  std::set<std::string> hosts;
  for (const wire::Target& target : targets) {
    if (target.problem().empty() && job.size == 1) return target_phrase(target);
    if (target.problem().empty()) hosts.insert(target.host());
  }
  return fmt::format("{} on {}", text::ranks_phrase(ranks_without_problem(targets)),
                     hosts.size() == 1 ? text::printable(*hosts.begin()) : text::counted(std::ssize(hosts), "node"));
}

std::string pause_sentence(const Targets& targets) {
  double longest_s = 0;
  for (const wire::Target& target : targets) longest_s = std::max(longest_s, target.pause_s());
  return longest_s == 0 ? "No rank was paused." : fmt::format("The longest pause was {:.1f} ms.", longest_s * 1000);
}

// From here on, the signals that would end the command ask it to detach.
os::Descriptor hold_stop_signals() {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&set, number);
  sigprocmask(SIG_BLOCK, &set, nullptr);
  return os::Descriptor(os::checked(signalfd(-1, &set, SFD_CLOEXEC), "cannot wait for signals"));
}

class Session {
 public:
  Session(Nodes& nodes, const wire::Settings& settings) : nodes_(nodes), quiet_(settings.quiet()) {}

  void say(const std::string& text) {
    end_progress_line();
    if (!quiet_) fmt::print(stderr, "memtrace: {}\n", text);
  }

  std::vector<std::string> warn_of_nodes() {
    end_progress_line();
    for (const std::string& problem : nodes_.problems) os::log_warning(problem);
    return std::exchange(nodes_.problems, {});
  }

  // Returns the attachers' last answers.
  Targets run_until(double deadline_s) {
    const double began_s = os::now_s();
    for (double next_line_s = began_s + 1;
         !nodes_.have_all_answered() && os::now_s() < deadline_s && !signals_.readable_by(0);) {
      nodes_.await_last_answers(std::min(deadline_s, next_line_s), {signals_.get(), aggregator.get()});
      hear_aggregator(0);
      if (os::now_s() < next_line_s) continue;
      show_progress(os::now_s() - began_s);
      next_line_s = os::now_s() + (isatty(STDERR_FILENO) != 0 ? 1 : std::clamp(os::now_s() - began_s, 5.0, 300.0));
    }
    nodes_.release();
    nodes_.await_last_answers(os::now_s() + kDetachS, {});
    Targets last = targets_in(nodes_.take_answers());
    warn_of_nodes();
    return last;
  }

  // False once it has gone, or is silent at the deadline.
  bool hear_aggregator(double deadline_s) {
    if (!aggregator || !aggregator.readable_by(deadline_s)) return false;
    const auto news = protocol::parse<wire::Progress>(aggregator.receive());
    if (news) progress = *news;
    if (!news) aggregator = os::Descriptor();
    return news.has_value();
  }

  os::Descriptor aggregator;
  wire::Progress progress;

 private:
  void show_progress(double seconds) {
    if (quiet_) return;
    std::string line = fmt::format("memtrace: recording, {}", text::format_time(seconds));
    if (progress.ranks() > 0)
      line += fmt::format(", {}, the largest {}", text::counted(progress.ranks(), "rank"),
                          text::format_size(progress.largest_pss()));
    if (aggregator && progress.ranks() == 0 && seconds > 4)
      line += ", but no data has come: the nodes must be able to connect to this one";
    line_is_open_ = isatty(STDERR_FILENO) != 0;
    fmt::print(stderr, "{}{}{}", line_is_open_ ? "\r" : "", line, line_is_open_ ? "\x1b[K" : "\n");
  }

  void end_progress_line() {
    if (std::exchange(line_is_open_, false)) fmt::print(stderr, "\r\x1b[K");
  }

  Nodes& nodes_;
  bool quiet_;
  os::Descriptor signals_ = hold_stop_signals();
  bool line_is_open_ = false;
};

// No process is touched until all are ours. One node goes first, so that two attaches cannot each win some.
void claim(Nodes& nodes, const Targets& targets) {
  wire::ToAttacher request;
  request.set_step(wire::ToAttacher::CLAIM);
  auto rest = requests_for(targets, request);
  decltype(rest) first;
  first.insert(rest.extract(std::ranges::find(targets, "", &wire::Target::problem)->host()));
  for (const auto* requests : {&first, &rest}) report_problems(targets_in(nodes.ask(*requests)), "attach to");
}

wire::Launch plan(const FoundJob& job, const wire::Settings& settings) {
  const wire::Target& first =
      *std::ranges::find_if(job.targets, [](const wire::Target& target) { return target.problem().empty(); });
  job::Identity identity = job::identify(getpid(), {});
  identity.id = first.job_id();
  identity.size = job.size;
  identity.spans_nodes =
      std::ranges::any_of(job.targets, [](const wire::Target& target) { return !job::is_here(target.host()); });
  wire::Launch launch =
      job::plan_launch(settings, identity, {first.command().begin(), first.command().end()}, true, job.variables);
  launch.set_attached(true);
  launch.mutable_settings()->clear_nodes();
  wire::JobFacts& facts = *launch.mutable_job();
  facts.set_key(identity.key);
  facts.set_mode(name_of(Mode::attach));
  facts.set_directory(first.directory());
  facts.set_chosen(std::ssize(job.chosen) == job.size ? "" : text::format_rank_list(job.chosen));
  return launch;
}

wire::Rendezvous await_rendezvous(const wire::Launch& launch) {
  for (const double deadline_s = os::now_s() + kAggregatorStartS; os::now_s() < deadline_s; usleep(2000)) {
    if (auto rendezvous = job::find_rendezvous(launch, false)) return *rendezvous;
  }
  throw UserError("the aggregator did not start", "run with --verbose to see why");
}

void tell_of_detach(Session& session, const FoundJob& job, const Targets& attached, Targets last) {
  const std::vector<int> ranks = ranks_without_problem(attached);
  std::erase_if(last, [&](const wire::Target& target) { return !std::ranges::binary_search(ranks, target.rank()); });
  for (const wire::Target& target : last) {
    if (!target.warning().empty()) os::log_warning(target.warning());
    if (target.problem().empty()) continue;
    os::log_warning(fmt::format("{} no longer records, but its calls still pass through memtrace: {}",
                                target_phrase(target), text::printable(target.problem())));
  }
  if (ranks_without_problem(last).empty()) return;
  const bool has_ended = std::ranges::all_of(last, &wire::Target::ended);
  session.say(fmt::format("{} {}", has_ended ? "the job has ended." : fmt::format("detached from {}.", whom(job, last)),
                          pause_sentence(last)));
}

}  // namespace

std::map<std::string, wire::ToAttacher> requests_for(const Targets& targets, const wire::ToAttacher& request) {
  std::map<std::string, wire::ToAttacher> requests;
  for (const wire::Target& target : targets) {
    if (target.problem().empty()) *requests.try_emplace(target.host(), request).first->second.add_targets() = target;
  }
  return requests;
}

void report_problems(const Targets& targets, const char* verb) {
  std::map<std::pair<std::string, std::string>, Targets> by_problem;
  for (const wire::Target& target : targets) {
    if (!target.problem().empty()) by_problem[{target.problem(), target.remedy()}].push_back(target);
  }
  std::size_t left = by_problem.size();
  for (const auto& [problem, alike] : by_problem) {
    const std::string others = alike.size() > 1 ? fmt::format(" and {} more", alike.size() - 1) : "";
    const UserError error(
        fmt::format("cannot {} {}{}: {}", verb, target_phrase(alike.front()), others, text::printable(problem.first)),
        text::printable(problem.second));
    if (--left == 0 && ranks_without_problem(targets).empty()) throw UserError(error);
    os::log_warning(os::explain(error));
  }
}

std::string record_attached(Nodes& nodes, const FoundJob& job, const wire::Settings& settings) {
  wire::ToAttacher request;
  request.set_step(wire::ToAttacher::ATTACH);
  wire::Launch& launch = *request.mutable_launch() = plan(job, settings);
  claim(nodes, job.targets);
  const job::JobFolder folder = job::JobFolder::join(launch.job().key());
  launch.set_job_folder(folder.path());
  Session session(nodes, settings);
  session.aggregator = job::start_aggregator(launch, folder);
  *request.mutable_rendezvous() = await_rendezvous(launch);

  const Targets attached = targets_in(nodes.ask(requests_for(job.targets, request)));
  const std::vector<int> ranks = ranks_without_problem(attached);
  wire::AttachNews news;
  for (const int rank : job.chosen) {
    if (!std::ranges::binary_search(ranks, rank)) news.add_abandoned_ranks(rank);
  }
  for (const std::string& problem : session.warn_of_nodes()) news.add_warnings(problem);
  for (const wire::Target& target : attached) {
    if (!target.problem().empty() && news.warnings_size() < 16)
      news.add_warnings(fmt::format("cannot attach to {}: {}", target_phrase(target), target.problem()));
  }
  if (news.ByteSizeLong() > 0) session.aggregator.send(news.SerializeAsString());
  report_problems(attached, "attach to");
  if (ranks.empty()) throw UserError("no rank could be attached to", "see the warnings above");
  session.say(fmt::format("attached to {}. {}", whom(job, attached),
                          settings.duration_s() > 0
                              ? fmt::format("Recording for {}.", text::format_time(settings.duration_s()))
                              : "Ctrl-C detaches."));

  tell_of_detach(session, job, attached, session.run_until(INFINITY));
  while (!session.progress.finished() &&
         session.hear_aggregator(os::now_s() + 4 * protocol::silence_timeout_s(job.size))) {
  }
  if (!session.progress.error().empty() || session.progress.ranks() == 0) {
    throw UserError(
        session.progress.error().empty() ? "no rank's data reached this node"
                                         : text::printable(session.progress.error()),
        "the data is in a spool on each node: see the warnings above. The nodes must be able to connect to this one by "
        "TCP");
  }
  if (!session.progress.notice().empty()) os::log_warning(session.progress.notice());
  return session.progress.path();
}

std::string resume_attached(Nodes& nodes, const FoundJob& job, const wire::Settings& settings) {
  wire::ToAttacher request;
  request.set_step(wire::ToAttacher::RESUME);
  Session session(nodes, settings);
  const Targets resumed = targets_in(nodes.ask(requests_for(job.targets, request)));
  session.warn_of_nodes();
  report_problems(resumed, "resume");
  if (resumed.empty()) throw UserError("no rank could be resumed", "see the warnings above");
  const std::string& file = resumed.front().collection();
  session.say(fmt::format("resumed the paused collection of {}, which writes to {}. Ctrl-C pauses it again.",
                          whom(job, resumed), text::printable(file)));
  const Targets last = session.run_until(settings.duration_s() > 0 ? os::now_s() + settings.duration_s() : INFINITY);
  session.say(std::ranges::all_of(last, &wire::Target::ended) ? "the collection has ended."
                                                              : "paused the collection again.");
  return file;
}

}  // namespace memtrace::cli
