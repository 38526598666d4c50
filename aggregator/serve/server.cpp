#include "aggregator/serve/server.h"

#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "aggregator/rescue/rescued.h"
#include "aggregator/serve/chosen_nodes.h"
#include "aggregator/serve/heartbeat.h"
#include "share/lib/container/image.h"
#include "share/lib/job/launch.h"
#include "share/lib/job/rendezvous.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/log.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/limits.h"
#include "share/lib/text/printable.h"

namespace memtrace::aggregator {
namespace {

constexpr double kTickS = 1;
constexpr double kSummaryPollS = 0.005;
constexpr int kMessagesPerTurn = 256;
constexpr int kPidsPerRequest = 4;
constexpr double kRequestNamingS = 3;
// For the file and the symbolizer, and for leaders that are still trying each of our addresses.
constexpr std::size_t kOwnDescriptors = 64;
// A commit needs about this many times the file's size: for its image, a copy, and the kernel's pages until they are
// written.
constexpr Bytes kCommitRoom = 3;

std::string other_release_on(std::string_view host) {
  return fmt::format("{} runs another version of memtrace, so its ranks are missing. Use one installation on all nodes",
                     host.empty() ? "a client" : text::printable(host, 100));
}

}  // namespace

Server::Server(wire::Launch launch, os::Descriptor starter, job::JobFolder folder)
    : launch_(std::move(launch)),
      starter_(launch_.attached() ? std::exchange(starter, {}) : os::Descriptor()),
      supervisor_(std::move(starter)),
      folder_(std::move(folder)),
      listener_(launch_, folder_),
      ingest_(job_),
      publisher_(launch_.settings().output(), job::beside_output(launch_, "draft"),
                 launch_.settings().force() ? Publisher::Replaces::earlier_jobs : Publisher::Replaces::nothing),
      shutdown_(launch_.job().size(), static_cast<int>(protocol::decode(launch_.job()).chosen.size())),
      schedule_(launch_.job().size()) {
  job_.facts = protocol::decode(launch_.job());
  folder_.remove_with_folder(job::beside_output(launch_, "draft"));
  job::publish_rendezvous(listener_.rendezvous(), launch_, folder_);
}

void Server::run() {
  collect();
  job::withdraw_rendezvous(launch_);
  if (summary_rank_) wait_for_summary();
}

void Server::collect() {
  const Heartbeat heartbeat(listener_.rendezvous(), launch_);
  for (double last_s = os::now_s(); !job_.finished;) {
    listener_.wait(last_s + std::max(0.0, std::min({next_tick_s_, commit_due_s(),
                                                    summary_rank_ ? awake_s_ + kSummaryPollS : INFINITY}) -
                                              awake_s_),
                   starter_);
    hear_starter();
    for (int turn = 0; turn < kMessagesPerTurn; ++turn) {
      const auto received = listener_.receive();
      if (!received) break;
      take(*received);
    }
    const double now = os::now_s();
    awake_s_ += std::min(now - std::exchange(last_s, now), 2 * kTickS);
    if (awake_s_ >= next_tick_s_) tick();
    if (requests_.begin_next(job_, awake_s_) != nullptr) pass_on_request();
    if (awake_s_ >= commit_due_s()) commit();
    if (!job_.finished) pass_on_summary();
  }
}

void Server::pass_on_summary() {
  if (!summary_rank_) return;
  if (!summary_) summary_.emplace(launch_, publisher_.path());
  const auto text = summary_->text();
  if (!text) return;
  const int rank = *std::exchange(summary_rank_, std::nullopt);
  summary_.reset();
  outcomes_[rank].set_summary_follows(false);
  outcomes_[rank].set_summary(*text);
  answer(rank);
  flush(*link_of_.at(rank));
}

// The job is in its file now, so the summary's process can have its memory.
void Server::wait_for_summary() {
  for (auto& [number, rank] : job_.ranks) rank.processes.clear();
  job_.tree = {};
  job_.symbols.clear();
  malloc_trim(0);
  Link& link = *link_of_.at(*summary_rank_);
  for (double sign_of_life_s = os::now_s(); pass_on_summary(), summary_rank_;) {
    listener_.wait(os::now_s() + kSummaryPollS);
    while (listener_.receive()) {
    }
    if (os::now_s() < sign_of_life_s + kTickS) continue;
    sign_of_life_s = os::now_s();
    flush(link);
  }
}

void Server::take(const transport::Received& received) {
  const auto message = protocol::parse<wire::FromNode>(received.body.to_string_view());
  if (!message) return;
  if (message->protocol() != protocol::kProtocolVersion) return warn(other_release_on(message->host()));
  if (message->hello()) return greet(message->host(), received.peer);
  if (message->has_request()) return requests_.add(received.peer, message->request());
  Link& link = link_from(*message);
  link.peer = received.peer;
  if (!message->update().empty()) take_update(*message, link);
  if (message->has_names()) {
    apply_names(message->names(), job_);
    link.names.answered(message->names_for());
    schedule_.hear(CommitSchedule::News::routine);
  }
  for (const int rank : message->ranks_without_agent()) {
    if (shutdown_.lose(rank, awake_s_)) mark_lost(rank);
  }
  if (link.outbox.ranks_size() > 0 || link.outbox.has_name_request()) flush(link);
}

// Only answered: a leader greets at every address, and then keeps one.
void Server::greet(const std::string& host, std::string_view peer) {
  Link greeter;
  greeter.peer = peer;
  const auto descriptors = static_cast<std::size_t>(sysconf(_SC_OPEN_MAX));
  if (host == os::host_name() || greeted_hosts_.contains(host) ||
      greeted_hosts_.size() + kOwnDescriptors < descriptors) {
    greeted_hosts_.insert(host);
  } else {
    greeter.outbox.set_turned_away(true);
    warn(
        fmt::format("the aggregator may open only {} files, and needs one for each node and {} more. The nodes that it "
                    "turned away leave spools for `memtrace merge`. Raise `ulimit -Hn`, or give --aggregator-host",
                    descriptors, kOwnDescriptors));
  }
  flush(greeter);
}

Server::Link& Server::link_from(const wire::FromNode& message) {
  const auto [entry, is_new] = links_.try_emplace({message.host(), message.seat()});
  const auto second = std::next(links_.lower_bound({message.host(), 0}));
  if (is_new && second != links_.end() && second->first.first == message.host()) {
    warn(
        "the ranks of a node do not share /dev/shm, as under --contain, so the node's peak counts only one of them. "
        "Put memtrace before the container's command, or bind /dev into it");
  }
  return entry->second;
}

void Server::warn(const std::string& warning) {
  if (std::ranges::count(job_.warnings, warning) > 0) return;
  job_.warnings.push_back(warning);
  schedule_.hear(CommitSchedule::News::routine);
}

void Server::take_update(const wire::FromNode& message, Link& link) {
  const LocationId first_new_location = job_.tree.locations().end_id();
  const auto [verdict, number, rank_answer, urgency] = ingest_.apply(message);
  const bool was_idle = link.names.empty();
  link.names.add(job_, first_new_location);
  if (job_.ranks.contains(number) && link_of_.try_emplace(number, &link).second) link.ranks.push_back(number);

  if (verdict == Ingest::Verdict::repeated) return answer(number);
  if (verdict == Ingest::Verdict::other_release) return warn(other_release_on(message.host()));
  if (verdict == Ingest::Verdict::refused)
    return os::log_debug("refused an update from " + text::printable(message.host()));
  if (verdict == Ingest::Verdict::out_of_step) {
    // Not for each update that was already on its way.
    double& asked_s = resend_asked_s_.try_emplace(number, -1e9).first->second;
    if (awake_s_ - asked_s < kTickS) return;
    asked_s = awake_s_;
    wire::ToRank& reply = *link.outbox.add_ranks();
    reply.set_rank(number);
    reply.set_resend(true);
    return;
  }

  schedule_.hear(urgency == wire::Update::DANGER      ? CommitSchedule::News::danger
                 : urgency == wire::Update::DEPARTURE ? CommitSchedule::News::departure
                                                      : CommitSchedule::News::routine);
  const Rank& rank = job_.ranks.at(number);
  if (rank.host == rendezvous().host())
    room_here_ = rank.tables.dangers.empty() || rank.end_delivered ? INT64_MAX : rank.tables.dangers[0].room;
  if (Bytes& known = known_peaks_[number]; rank.facts.tree_pss.bytes > known + known / 100) {
    known = rank.facts.tree_pss.bytes;
    schedule_.hear(CommitSchedule::News::new_peak);
  }
  if (rank.end_delivered) {
    shutdown_.ended(number, rank.facts.failed(), awake_s_);
  } else {
    shutdown_.heard_from(number, awake_s_);
  }
  requests_.hear(number, rank_answer, job_, awake_s_);
  if (was_idle || rank.end_delivered || rank_answer) ask_for_names(link, rank.end_delivered || rank_answer);
}

void Server::mark_lost(int rank) {
  job_.ranks.at(rank).facts.end = {EndKind::lost, std::nullopt};
  if (job_.ranks.at(rank).host == rendezvous().host()) room_here_ = INT64_MAX;
  schedule_.hear(CommitSchedule::News::routine);
}

void Server::hear_starter() {
  while (starter_ && starter_.readable_by(0)) {
    const auto news = protocol::parse<wire::AttachNews>(starter_.receive());
    if (!news) {
      starter_ = os::Descriptor();
      return;
    }
    for (const int rank : news->abandoned_ranks()) shutdown_.abandon(rank);
    job_.warnings.insert(job_.warnings.end(), news->warnings().begin(), news->warnings().end());
  }
}

void Server::tell_starter() const {
  wire::Progress progress;
  progress.set_path(publisher_.path());
  progress.set_notice(publisher_.notice());
  progress.set_error(commit_error_);
  progress.set_finished(job_.finished);
  progress.set_ranks(static_cast<int>(job_.ranks.size()));
  for (const auto& [number, rank] : job_.ranks)
    progress.set_largest_pss(std::max(progress.largest_pss(), rank.facts.tree_pss.bytes));
  starter_.send(progress.SerializeAsString());
}

// Again and again, until each rank has answered.
void Server::pass_on_request() {
  const ControlQueue::Pending* pending = requests_.current();
  if (pending == nullptr) return;
  for (const int rank : pending->waiting) {
    wire::ToRank& message = *link_of_.at(rank)->outbox.add_ranks();
    message.set_rank(rank);
    *message.mutable_request() = pending->request;
  }
  for (auto& [seat, link] : links_) {
    if (link.outbox.ranks_size() > 0) flush(link);
  }
}

// A request is answered once the file holds what came of it, names included if they come soon.
double Server::request_commit_due_s() const {
  const ControlQueue::Pending* pending = requests_.current();
  if (pending == nullptr || !pending->waiting.empty() || shutdown_.is_over(awake_s_)) return INFINITY;
  const bool named = std::ranges::all_of(links_, [](const auto& link) { return link.second.names.empty(); });
  return named ? 0 : pending->since_s + kRequestNamingS;
}

void Server::finish_request() {
  const ControlQueue::Pending* pending = requests_.current();
  if (pending == nullptr || (!job_.finished && awake_s_ < request_commit_due_s())) return;
  ControlQueue::Pending done = requests_.finish();
  done.answers.set_path(publisher_.path());
  Link asker;
  asker.peer = done.peer;
  *asker.outbox.mutable_answers() = std::move(done.answers);
  flush(asker);
}

void Server::tick() {
  next_tick_s_ = awake_s_ + kTickS;
  for (const int rank : shutdown_.lose_silent(awake_s_)) mark_lost(rank);
  if (!container::noted_images(folder_.path()).empty()) shutdown_.expect_slow_names();
  requests_.give_up_on_silent(job_, awake_s_);
  pass_on_request();
  for (auto& [seat, link] : links_) {
    // Again and again, as a request may be dropped, or die with its leader.
    if (!link.names.empty())
      ask_for_names(link, std::ranges::any_of(link.ranks, [this](int rank) { return shutdown_.waits(rank); }));
    flush(link);
  }
}

bool Server::all_is_named() const {
  return std::ranges::all_of(links_, [this](const auto& entry) {
    // A node whose ranks were all lost will not answer.
    const Link& link = entry.second;
    return link.names.empty() || std::ranges::none_of(link.ranks, [this](int rank) { return shutdown_.waits(rank); });
  });
}

bool Server::may_finish() const {
  return shutdown_.is_over(awake_s_) &&
         (all_is_named() || awake_s_ - shutdown_.last_end_s() > shutdown_.naming_timeout_s());
}

double Server::commit_due_s() const {
  if (may_finish()) return 0;
  // It must not be what fills its own node. The agents have rescued what matters.
  if (room_here_ < kCommitRoom * file_size_ && !shutdown_.first_wait_s(false)) return request_commit_due_s();
  const auto failed_s = shutdown_.first_wait_s(true);
  return std::min(request_commit_due_s(),
                  schedule_.due_s({shutdown_.first_wait_s(false), failed_s, !failed_s || all_is_named()}));
}

void Server::commit() {
  job_.finished = may_finish();
  std::optional<Rescued> rescued;
  if (job_.finished) {
    rescued.emplace(launch_.settings().output(), job_.facts.key).add_to(job_);
    name_leftovers(job_, {launch_.settings().search_dirs().begin(), launch_.settings().search_dirs().end()});
  }
  settle_chosen_nodes(launch_, job_);
  const double began_s = os::now_s();
  try {
    const bool has_none = job_.ranks.empty() && (launch_.attached() || job::may_choose_no_rank(launch_));
    if ((schedule_.has_news() || job_.finished || !commit_error_.empty()) && !has_none) publisher_.commit(job_);
    commit_error_.clear();
    std::error_code absent;
    if (const auto size = fs::file_size(publisher_.path(), absent); !absent) file_size_ = static_cast<Bytes>(size);
    if (rescued) rescued->remove();
  } catch (const std::exception& error) {
    commit_error_ = error.what();
  }
  schedule_.committed(awake_s_, os::now_s() - began_s);
  os::log_debug(fmt::format("commit took {:.3f} s {}", os::now_s() - began_s, commit_error_));

  const auto is_named = [this](int rank) { return link_of_.at(rank)->names.empty(); };
  const bool stored = commit_error_.empty();
  for (const auto [rank, summarizes] : shutdown_.release(awake_s_, job_.finished, is_named)) {
    wire::Outcome& outcome = outcomes_[rank];
    outcome.set_state(stored ? wire::Outcome::STORED : wire::Outcome::NOT_STORED);
    outcome.set_warning(stored && summarizes ? publisher_.notice() : commit_error_);
    // `memtrace attach` prints its own.
    outcome.set_summary_follows(stored && summarizes && !launch_.settings().quiet() && !launch_.attached());
    if (outcome.summary_follows()) summary_rank_ = rank;
    answer(rank);
  }
  for (auto& [seat, link] : links_) flush(link);
  finish_request();
  if (starter_) tell_starter();
}

void Server::answer(int rank) {
  const auto outcome = outcomes_.find(rank);
  if (outcome == outcomes_.end()) return;
  wire::ToRank& reply = *link_of_.at(rank)->outbox.add_ranks();
  reply.set_rank(rank);
  *reply.mutable_outcome() = outcome->second;
}

void Server::ask_for_names(Link& link, bool urgent) const {
  if (link.names.empty()) return;
  wire::NameRequest& request = *link.outbox.mutable_name_request() = link.names.request(job_);
  request.set_urgent(urgent);
  *request.mutable_search_dirs() = launch_.settings().search_dirs();
  for (const int rank : link.ranks) {
    if (request.pids_size() == kPidsPerRequest) break;
    if (const Rank& each = job_.ranks.at(rank); !each.is_outline())
      request.add_pids(static_cast<int>(each.main().facts.pid));
  }
}

void Server::flush(Link& link) {
  link.outbox.set_job_time_s(os::now_s() - launch_.started_s());
  link.outbox.set_storing(commit_error_.empty());
  listener_.send(link.peer, link.outbox);
  link.outbox.Clear();
}

}  // namespace memtrace::aggregator
