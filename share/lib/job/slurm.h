// What Slurm says of a job: in a task's variables, and through its commands.
#pragma once

#include "share/lib/job/job_folder.h"
#include "share/lib/profile/tables.h"

namespace memtrace::job {

// The command with its words, less the variables that would change what it does or prints.
os::Command slurm_command(const std::vector<std::string>& words);

struct SlurmReply {
  bool answered = false;  // in time
  std::string output;
  std::string complaint;
};
SlurmReply ask_slurm(const std::vector<std::string>& words, double silence_timeout_s);

// The first `count - 1` fields of a line of squeue's that has | between them, and then the rest of it.
std::vector<std::string> squeue_fields(std::string_view line, std::size_t count);

struct SlurmState {
  std::string state;     // such as OUT_OF_MEMORY; empty if Slurm does not say
  bool of_step = false;  // of the srun that started these ranks and nothing else
};
// From the accounting or, without that, from the controller, which forgets a job some minutes after its end.
// `step` is as in SlurmId.
SlurmState state_in_slurm(const SlurmFacts& job, const std::string& step);

// The Slurm job that a process runs in. The node's agents ask the controller once between them, and only for what
// the process's variables do not say.
class SlurmJob {
 public:
  SlurmJob(int pid, fs::path job_folder);

  // Empty outside Slurm.
  [[nodiscard]] const std::vector<SlurmFacts>& facts() const { return facts_; }

  // The facts with the cause, for a rank that has not ended cleanly: scancel and a time limit send the same signals.
  const std::vector<SlurmFacts>& explain_end();

 private:
  [[nodiscard]] std::string ask_for_node(const char* topic, double fresh_s,
                                         const std::vector<std::string>& words) const;

  fs::path job_folder_;
  std::int64_t restarts_ = 0;
  std::vector<SlurmFacts> facts_;
};

}  // namespace memtrace::job
