// Which job and rank this process is, from its launcher's variables.
#pragma once

#include <string>

#include "agent/os/process.h"

namespace memtrace {

struct Identity {
  std::string key;  // the same on every rank, and on no other job; safe in a file name
  std::string id;   // as its launcher or scheduler calls the job; safe in a file name
  int rank = 0;
  int size = 1;
  bool spans_nodes = false;
  bool launched = false;  // by mpirun or srun
};

// `pid` is the process that stands for the rank. Without a launcher, it is rank 0 of a job of its own.
Identity identify(int pid, const Environment& environment = own_environment());

// Sixteen hexadecimal digits.
std::string digest(std::string_view text);

}  // namespace memtrace
