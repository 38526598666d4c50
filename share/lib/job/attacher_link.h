// The line to a memtrace-attacher, over its standard input and output, which may pass through ssh.
#pragma once

#include "share/lib/os/descriptor.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::job {

constexpr const char* kAttacher = "libexec/memtrace/memtrace-attacher";

// A search's job key that begins so asks for the ranks of a Slurm job, by "JOB.STEP", or by "JOB." for any step.
constexpr std::string_view kSlurmKeyPrefix = "slurm ";

std::string framed(const google::protobuf::MessageLite& message);

// Collects a stream's bytes, and passes over what a login script prints between the messages.
class Unframer {
 public:
  // Reads once. False at the end of the stream.
  bool read_from(const os::Descriptor& stream);
  std::optional<std::string> next();

 private:
  std::string bytes_;
};

// The stack of each thread of a process on this node, or the reason why not.
wire::Answer take_stacks(int pid, const wire::Settings& settings);

}  // namespace memtrace::job
