// memtrace-symbolizer: reads a NameRequest from standard input, and writes Names to standard output.
// A process of its own, so that libdw's memory goes when it is done, and a bad file crashes nothing else.
#include <unistd.h>

#include <cstdlib>

#include "agent/os/descriptor.h"
#include "agent/os/log.h"
#include "agent/protocol/codec.h"
#include "agent/protocol/limits.h"
#include "agent/symbols/symbolizer.h"
#include "agent/text/user_error.h"

int main() {
  using namespace memtrace;
  return guarded_main([] {
    const auto request = parse<wire::NameRequest>(Descriptor(STDIN_FILENO).read_all(kMaxMessageBytes));
    if (!request) throw UserError("this helper is not for running by hand", "use the memtrace command");
    // A job must not wait for a server that compute nodes cannot reach.
    if (!request->may_download()) unsetenv("DEBUGINFOD_URLS");
    return Descriptor(STDOUT_FILENO).write_all(name_addresses(*request).SerializeAsString()) ? 0 : kExitFailure;
  });
}
