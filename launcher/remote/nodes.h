// An attacher on each of some nodes, and their questions and answers.
#pragma once

#include <map>

#include "share/lib/job/remote_command.h"

namespace memtrace::cli {

class Nodes {
 public:
  // As in a Route.
  Nodes(std::string rsh, std::string slurm_job);
  Nodes(const Nodes&) = delete;
  Nodes& operator=(const Nodes&) = delete;
  ~Nodes();

  [[nodiscard]] bool uses_srun() const { return route_.uses_srun(); }

  // Asks each host at once. One that does not answer is left out, and named in `problems`.
  std::map<std::string, wire::FromAttacher> ask(const std::map<std::string, wire::ToAttacher>& requests);

  // After an attach or a resume, each attacher has one more answer, which comes when its ranks end or `release` is
  // called. Returns once all have come, at the deadline, or when one of `others` can be read.
  void await_last_answers(double deadline_s, const std::vector<int>& others);
  [[nodiscard]] bool have_all_answered() const;
  void release();
  std::map<std::string, wire::FromAttacher> take_answers();

  std::vector<std::string> problems;

 private:
  struct Link : job::RemoteHelper {
    using RemoteHelper::RemoteHelper;
    std::string complaint;  // what it has printed, while it has not yet answered
    std::optional<wire::FromAttacher> answer;
    bool is_asked = false;
    bool has_answered = false;
  };

  static void hear(Link& link, bool output, bool errors);

  job::Route route_;
  std::map<std::string, Link> links_;
};

}  // namespace memtrace::cli
