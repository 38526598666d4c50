#include "agent/rank/agent.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "agent/history/rank_brief.h"
#include "runtime/layout/rank_folder.h"
#include "share/lib/job/attacher_link.h"
#include "share/lib/job/remains.h"
#include "share/lib/job/rendezvous.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/log.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/launch_mode.h"
#include "share/lib/protocol/limits.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"

namespace memtrace::agent {
namespace {

constexpr long kPidfdOpen = 434;  // on every processor; old headers lack it
constexpr double kLongestReadingIntervalS = 1;
constexpr double kLeastReadingsWhileStill = 24;  // in a time as long as the run so far
constexpr double kSignOfLifeS = 0.25;
constexpr double kStarvedS = 3;
constexpr double kSpoolPacing = 50;

// Containers may give the ranks of one host a job folder each.
std::string node_of(const job::JobFolder& folder) {
  struct stat status {};
  fstat(folder.descriptor().get(), &status);
  return fmt::format("{} {} {}", os::host_name(), status.st_dev, status.st_ino);
}

bool is_one_of_a_chosen_few(const wire::Launch& launch) {
  const std::string& ranks = launch.job().chosen();
  return ranks.empty() ? !launch.settings().nodes().empty()
                       : !protocol::has_outlines(std::ssize(text::parse_rank_list(ranks)));
}

}  // namespace

Agent::Agent(wire::Launch launch, os::Descriptor control, os::Descriptor job_lock, os::Descriptor rank_lock)
    : launch_(std::move(launch)),
      folder_(launch_.job_folder(), std::move(job_lock)),
      rank_lock_(std::move(rank_lock)),
      supervisor_(launch_.supervised() ? std::move(control) : os::Descriptor()),
      // Only wakes us sooner. Without it, on an old kernel, the next reading finds the end.
      program_exit_(static_cast<int>(syscall(kPidfdOpen, launch_.pid(), 0))),
      shared_state_(folder_.path()),
      ledgers_(os::Descriptor::open(folder_.rank_folder(launch_.rank()) / job::kLedgersLink, O_RDONLY | O_DIRECTORY)),
      watch_(launch_, ledgers_ ? fs::path(fmt::format("/proc/self/fd/{}", ledgers_.get()))
                               : folder_.rank_folder(launch_.rank())),
      limits_(watch_.record(), launch_.pid(), launch_.settings().memory_limit()),
      danger_(watch_.record(), limits_.probe(), launch_.job().size()),
      rescue_(launch_, node_of(folder_), shared_state_.slot()),
      telemetry_(launch_, folder_.path(), watch_),
      slurm_(launch_.pid(), folder_.path()),
      schedule_(launch_),
      scans_(launch_, watch_,
             [this] {
               watch_.hurry();
               take_reading(os::now_s());
             }),
      spool_(launch_),
      stream_(context_, launch_, folder_, watch_.record(), pace_),
      was_asked_for_(is_one_of_a_chosen_few(launch_)) {}

void Agent::run() {
  RankRecord& record = watch_.record();
  record.tables.slurm = slurm_.facts();
  job::write_remains(folder_.rank_folder(launch_.rank()), launch_, limits_.probe().groups());
  watch_until_end();
  if (record.facts.failed() || record.facts.end.kind == EndKind::lost) record.tables.slurm = slurm_.explain_end();
  compare_with_node(os::now_s());
  const wire::Outcome outcome = deliver();
  // A supervisor that has been told finds the rank's folder gone. Slurm's task epilog goes by that folder instead.
  if (!launch_.supervised()) announce(outcome);
  os::discard(folder_.rank_folder(launch_.rank()));
  rank_lock_ = os::Descriptor();
  if (launch_.supervised()) announce(outcome);
  for (double pause_s = 0.005; leader_ && leader_->call_roll(); pause_s = std::min(pause_s * 1.2, 1.0)) {
    wait(os::now_s() + pause_s, {});
  }
}

void Agent::watch_until_end() {
  double next_reading_s = 0;
  // A supervisor's word on how the program ended follows the end closely. An attacher has none.
  const auto has_supervisor = [this] { return supervisor_ && !protocol::joined_running(launch_); };
  const auto read_telemetry = [this] {
    return telemetry_.work(os::now_s(), shared_state_.post_drivers(watch_.drivers()));
  };
  while (!watch_.root_has_ended() || (has_supervisor() && !ended_)) {
    const double now = os::now_s();
    if (schedule_.resumes(now)) watch_.set_paused(false);
    const bool stops = schedule_.is_over(now) && !watch_.root_has_ended();
    if (stops) watch_.hurry();
    if (stops || now >= next_reading_s || (ended_ && !watch_.root_has_ended())) {
      take_reading(now);
      next_reading_s = now + reading_interval_s(now);
      if (watch_.root_has_ended()) continue;
      if (stops) break;
    }
    if (!watch_.root_has_ended()) heed_danger();
    if (watch_.root_has_ended() && (ended_ || !has_supervisor())) break;
    read_telemetry();
    const double next_scan_s = std::min(scans_.work(now), surveyor_.work(os::now_s()));
    if (scan_request_ && scans_.is_idle()) obey(*std::exchange(scan_request_, std::nullopt));
    send_if_due(now);
    spool_if_due(now);

    std::vector<zmq::pollitem_t> inputs{stream_.input()};
    if (supervisor_) inputs.push_back(transport::input_of(supervisor_));
    if (!has_supervisor() && program_exit_) inputs.push_back(transport::input_of(program_exit_));
    if (danger_.signal() && !watch_.root_has_ended()) inputs.push_back(transport::input_of(danger_.signal()));
    wait(std::min({next_reading_s, pace_.next_s(), next_scan_s,
                   watch_.root_has_ended() ? pace_.next_s() : std::min(schedule_.next_s(), danger_.next_s())}),
         std::move(inputs), read_telemetry);
    while (const auto word = stream_.receive()) {
      if (word->has_request()) obey(word->request());
    }
    hear_supervisor();
    if (!has_supervisor() && program_exit_ && program_exit_.readable_by(0)) {
      program_exit_ = os::Descriptor();
      next_reading_s = 0;
    }
  }
  scans_.stop();
  telemetry_.finish(shared_state_.post_drivers(watch_.drivers()));
  watch_.finish(ended_);
  danger_.finish();
  limits_.explain_end(
      [this](std::int64_t before, std::int64_t after) { return shared_state_.claim_oom_kill(before, after); });
}

// A request is repeated until its answer arrives, and is carried out once.
void Agent::obey(const wire::ControlRequest& request) {
  if (request.id() != last_answer_.request() && !watch_.root_has_ended()) {
    if (request.verb() == wire::ControlRequest::HOLDERS && !has_scanned_for(request)) return;
    last_answer_ = request.verb() == wire::ControlRequest::HOLDERS ? scans_.answer() : wire::Answer();
    if (request.verb() == wire::ControlRequest::STACKS)
      last_answer_ = job::take_stacks(static_cast<int>(watch_.main_pid()), launch_.settings());
    if (request.verb() == wire::ControlRequest::PAUSE || request.verb() == wire::ControlRequest::RESUME)
      watch_.set_paused(request.verb() == wire::ControlRequest::PAUSE);
    if (request.verb() == wire::ControlRequest::MARK) watch_.mark(request.name(), os::now_s());
    if (request.verb() == wire::ControlRequest::STOP) schedule_.stop();
    was_asked_for_ |= !request.ranks().empty() || !request.nodes().empty();
    watch_.hurry();
    const bool is_snapshot = request.verb() == wire::ControlRequest::SNAPSHOT;
    take_reading(os::now_s(), is_snapshot ? RankWatch::Depth::whole : RankWatch::Depth::paced);
    if (is_snapshot) surveyor_.survey_now(os::now_s());
    last_answer_.set_request(request.id());
    last_answer_.set_paused(watch_.is_paused());
    last_answer_.set_pss(tree_pss_);
  }
  stream_.answer(last_answer_);
  pace_.send_now();
}

bool Agent::has_scanned_for(const wire::ControlRequest& request) {
  if (std::exchange(scanned_for_, request.id()) != request.id()) scans_.scan_now();
  if (!scans_.is_idle()) scan_request_ = request;
  return scans_.is_idle();
}

void Agent::warn_now(const std::string& warning) {
  if (!launch_.supervised()) return os::log_warning(warning);
  wire::Outcome message;
  message.set_warning(warning);
  supervisor_.send(message.SerializeAsString());
}

void Agent::take_reading(double now_s, RankWatch::Depth depth) {
  const Resident tree = watch_.read(now_s, depth);
  const Bytes node = shared_state_.post(tree, now_s, 2 * reading_interval_s(now_s) + 5);
  RankFacts& facts = watch_.record().facts;
  facts.node_pss.raise(std::max(node + tree.spike, facts.tree_pss.bytes), now_s);
  tree_pss_ = tree.pss;
  danger_.hear_of_job(node + tree.own);
  if (!watch_.is_paused()) schedule_.start_duration(now_s);
  const auto warning = limits_.read({now_s, tree.pss + tree.own, node + tree.own});
  if (warning && os::create_marker(folder_.path() / "warned-of-limit")) {
    warn_now(fmt::format("rank {} on {} {}.\n  To see where: memtrace leaks {}", launch_.rank(),
                         text::printable(os::host_name()), *warning, text::shell_word(launch_.settings().output())));
  }
  compare_with_node(now_s);
}

void Agent::compare_with_node(double now_s) {
  if (!pace_.takes_turns()) return;
  const Likeness likeness = likeness_.look(watch_.record(), now_s);
  watch_.record().facts.likeness = likeness.whole;
  pace_.hear(likeness, was_asked_for_ || telemetry_.has_watched_node(), shared_state_.models(), shared_state_.slot(),
             now_s);
}

// The kernel may kill us and the aggregator with the rank, so nothing here waits for its turn.
void Agent::heed_danger() {
  const DangerSense::Order order = danger_.work(os::now_s());
  if (order == DangerSense::Order::none) return;
  watch_.hurry();
  take_reading(os::now_s(), RankWatch::Depth::quick);
  rescue_.write(encode_brief(watch_.record(), job::RescueSlot::kMostBytes));
  if (order == DangerSense::Order::alarm) pace_.hear_alarm(os::now_s());
}

// About once for each bucket of a series, and less often the longer that the rank's memory has stood still.
double Agent::reading_interval_s(double now_s) const {
  const double chosen = launch_.settings().reading_interval_s();
  const double age_s = now_s - launch_.started_s();
  const double while_still_s = std::min((now_s - watch_.moved_s()) / 2, age_s / kLeastReadingsWhileStill);
  const double paced_s = std::max(2 * age_s / Series::kBuckets, while_still_s);
  return chosen > 0 ? chosen : std::clamp(paced_s, Series::kFirstStepS, kLongestReadingIntervalS);
}

void Agent::send_if_due(double now_s) {
  if (now_s < pace_.next_s()) return;
  if (!leader_) leader_ = Leader::try_to_lead(context_, launch_, folder_, shared_state_);
  if (!knows_aggregators_release_) check_aggregators_release();
  telemetry_.publish();
  pace_.sent(now_s, stream_.send_update());
}

void Agent::check_aggregators_release() {
  const auto rendezvous = job::read_rendezvous(folder_.path() / layout::kRendezvousFile, launch_.job().key());
  knows_aggregators_release_ = rendezvous.has_value();
  if (!rendezvous || rendezvous->protocol() == protocol::kProtocolVersion) return;
  if (!os::create_marker(folder_.path() / "warned-of-release")) return;
  warn_now(
      fmt::format("the aggregator on {} is of another version of memtrace than rank {} on {}, whose data can only be "
                  "spooled. Use one installation on all nodes",
                  text::printable(rendezvous->host()), launch_.rank(), text::printable(os::host_name())));
}

bool Agent::aggregator_is_storing(double now_s) const {
  return now_s < std::max(shared_state_.last_storing_s(), launch_.started_s()) +
                     protocol::silence_timeout_s(launch_.job().size());
}

void Agent::spool_if_due(double now_s) {
  if (aggregator_is_storing(now_s)) return spool_.remove();
  if (now_s < next_spool_s_) return;
  spool_.write(stream_.full_state_update());
  next_spool_s_ = now_s + std::max(protocol::send_period_s(launch_.job().size()), kSpoolPacing * (os::now_s() - now_s));
}

void Agent::hear_supervisor() {
  if (!supervisor_ || !supervisor_.readable_by(0)) return;
  auto ended = protocol::parse<wire::ProgramEnded>(supervisor_.receive());
  if (!ended) supervisor_ = os::Descriptor();
  if (protocol::joined_running(launch_)) return schedule_.stop();  // whether the attacher says so, or has been killed
  if (ended) ended_ = std::move(ended);
}

wire::Outcome Agent::deliver() {
  wire::Outcome outcome;
  outcome.set_failed(watch_.record().facts.failed());
  outcome.set_state(wire::Outcome::WAITING);
  const double give_up_s = os::now_s() + 6 * protocol::silence_timeout_s(launch_.job().size());
  double next_repeat_s = 0;
  std::optional<wire::Outcome> stored;  // while its summary is awaited
  // A node that runs out starves the aggregator, until a rank's death makes room.
  const double starved_until_s = watch_.record().tables.dangers.empty() ? 0 : os::now_s() + kStarvedS;
  for (double now = os::now_s(); (aggregator_is_storing(now) || now < starved_until_s) && now < give_up_s;
       now = os::now_s()) {
    if (now >= next_repeat_s) {
      // Repeated, since an update may be dropped and a leader may leave.
      next_repeat_s = now + kSignOfLifeS * protocol::send_period_s(launch_.job().size());
      pace_.send_now();
      send_if_due(now);
      supervisor_.send(outcome.SerializeAsString());
    }
    wait(next_repeat_s, {stream_.input()});
    if (const auto heard = stream_.receive(); heard && heard->has_outcome()) {
      const wire::Outcome* word = &heard->outcome();
      if (word->state() != wire::Outcome::STORED) {
        outcome.set_warning(word->warning());
        break;
      }
      spool_.remove();
      if (!word->summary_follows()) return *word;
      stored = *word;
      outcome.set_summary_follows(true);
      next_repeat_s = 0;
    }
  }
  if (stored) return *stored;
  spool_.write(stream_.full_state_update());
  const std::string advice = spool_.advice();
  outcome.set_warning(advice.empty() || outcome.warning().empty() ? advice : outcome.warning() + ", so " + advice);
  outcome.set_state(wire::Outcome::NOT_STORED);
  return outcome;
}

void Agent::announce(const wire::Outcome& outcome) {
  if (launch_.supervised()) {
    supervisor_.send(outcome.SerializeAsString());
    return;
  }
  if (!outcome.warning().empty()) os::log_warning(outcome.warning());
  std::ignore = write(STDERR_FILENO, outcome.summary().data(), outcome.summary().size());
  dup2(STDOUT_FILENO, STDERR_FILENO);  // the launcher waits until this is closed
}

void Agent::wait(double deadline_s, std::vector<zmq::pollitem_t> inputs, const std::function<double()>& periodic_task) {
  if (leader_) deadline_s = std::min(deadline_s, leader_->add_inputs(inputs));
  transport::wait_for(inputs, deadline_s, periodic_task);
  if (leader_) leader_->work(os::now_s(), danger_.is_tight());
}

}  // namespace memtrace::agent
