// An attacher on each of some nodes: here directly, and elsewhere through ssh, srun or the user's own command.
#pragma once

#include <map>
#include <memory>

#include "agent/job/attacher_link.h"
#include "agent/os/process.h"

namespace memtrace {

class Nodes {
 public:
  // `rsh` is shell words, to which a host and a command are added. Without it, nodes are reached by a step
  // of `slurm_job` or, without that, by ssh.
  Nodes(std::string rsh, std::string slurm_job);
  Nodes(const Nodes&) = delete;
  Nodes& operator=(const Nodes&) = delete;
  ~Nodes();

  static bool is_here(const std::string& host);
  [[nodiscard]] bool uses_srun() const { return rsh_.empty() && !slurm_job_.empty(); }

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
  struct Link {
    Descriptor to;
    Descriptor from;
    Descriptor errors;
    std::unique_ptr<Child> process;
    Unframer stream;
    std::string complaint;  // what it has printed, while it has not yet answered
    std::optional<wire::FromAttacher> answer;
    bool is_asked = false;
    bool has_answered = false;
  };

  [[nodiscard]] Command attacher_on(const std::string& host) const;
  Link& link_to(const std::string& host);
  static void hear(Link& link, bool output, bool errors);

  std::string rsh_;
  std::string slurm_job_;
  std::map<std::string, Link> links_;
};

}  // namespace memtrace
