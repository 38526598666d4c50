// Which job and rank this process is, from its launcher's variables.
#pragma once

#include <string>

#include "runtime/layout/launchers.h"
#include "share/lib/os/process.h"

namespace memtrace::job {

struct Identity {
  std::string key;  // the same on every rank, and on no other job; safe in a file name
  std::string id;   // as its launcher or scheduler calls the job; safe in a file name
  int rank = 0;
  int size = 1;
  bool spans_nodes = false;
  bool launched = false;      // by mpirun or srun
  bool key_is_local = false;  // the launcher names no job, so any ranks on other nodes have another
};

// `pid` is the process that stands for the rank. Without a launcher, it is rank 0 of a job of its own.
Identity identify(int pid, const os::Environment& environment = os::own_environment());

// The step of what srun did not start: a batch script's own programs, and the ranks of its mpirun.
constexpr const char* kBatchStep = "batch";

struct SlurmId {
  std::string job;
  std::string step;
};
SlurmId slurm_id_of(const Identity& identity);

// The launcher that a command is a program of, or null.
const layout::Launcher* launcher_in(const std::vector<std::string>& command);

// Whether a command starts ranks, and is none itself: mpirun, its daemons, srun, or an interactive shell.
bool starts_ranks(const std::vector<std::string>& command);

// Sixteen hexadecimal digits.
std::string digest(std::string_view text);

}  // namespace memtrace::job
