// The aggregator's loop: takes in the nodes' messages, has addresses named, commits the file, and answers ended ranks.
#pragma once

#include "aggregator/ingest/ingest.h"
#include "aggregator/ingest/names.h"
#include "aggregator/serve/commit_schedule.h"
#include "aggregator/serve/control_queue.h"
#include "aggregator/serve/listener.h"
#include "aggregator/serve/shutdown.h"
#include "aggregator/serve/summary_process.h"
#include "aggregator/store/publisher.h"

namespace memtrace::aggregator {

class Server {
 public:
  // `starter` leads to whoever started it. `memtrace attach` listens there.
  Server(wire::Launch launch, os::Descriptor starter, job::JobFolder folder);

  [[nodiscard]] const wire::Rendezvous& rendezvous() const { return listener_.rendezvous(); }

  // For the job file. The same words are kept once.
  void warn(const std::string& warning);

  void run();

 private:
  struct Link {
    std::string peer;
    NameQueue names;
    std::vector<int> ranks;
    wire::ToNode outbox;
  };

  void collect();
  void take(const transport::Received& received);
  void greet(const std::string& host, std::string_view peer);
  Link& link_from(const wire::FromNode& message);
  void take_update(const wire::FromNode& message, Link& link);
  void mark_lost(int rank);
  void hear_starter();
  void tell_starter() const;
  void pass_on_request();
  [[nodiscard]] double request_commit_due_s() const;
  void finish_request();
  void tick();
  [[nodiscard]] bool all_is_named() const;
  [[nodiscard]] bool may_finish() const;
  [[nodiscard]] double commit_due_s() const;
  void commit();
  void answer(int rank);
  void pass_on_summary();
  void wait_for_summary();
  void ask_for_names(Link& link, bool urgent) const;
  void flush(Link& link);

  wire::Launch launch_;
  os::Descriptor starter_;
  os::Descriptor supervisor_;  // any other starter, who only learns by it that we have gone
  job::JobFolder folder_;
  Listener listener_;
  Job job_;
  Ingest ingest_;
  Publisher publisher_;
  Shutdown shutdown_;
  CommitSchedule schedule_;
  ControlQueue requests_;
  std::map<std::pair<std::string, std::uint64_t>, Link> links_;  // by host and seat
  std::map<int, Link*> link_of_;                                 // by rank
  std::set<std::string> greeted_hosts_;
  std::map<int, wire::Outcome> outcomes_;
  std::optional<SummaryProcess> summary_;
  std::optional<int> summary_rank_;  // until it has its summary
  std::map<int, double> resend_asked_s_;
  std::map<int, Bytes> known_peaks_;

  double awake_s_ = 0;  // the aggregator's age, less the time that it was stopped or busy
  double next_tick_s_ = 0;
  std::string commit_error_;
  Bytes file_size_ = 0;
  Bytes room_here_ = INT64_MAX;  // while its own node is in danger
};

}  // namespace memtrace::aggregator
