// memtrace-symbolizer: reads a NameRequest from standard input, and writes Names to standard output.
// Its argument, if any, is the job's folder, in which the images of its containers are noted.
// A process of its own, so that libdw's memory goes when it is done, and a bad file crashes nothing else.
#include <unistd.h>

#include <cstdlib>

#include "agent/symbols/symbolizer.h"
#include "share/lib/os/daemon.h"
#include "share/lib/os/descriptor.h"
#include "share/lib/os/log.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/limits.h"
#include "share/lib/text/user_error.h"

int main(int argc, char** argv) {
  using namespace memtrace;
  using namespace memtrace::agent;
  return os::guarded_main([&] {
    os::yield_to_the_job();
    const auto request =
        protocol::parse<wire::NameRequest>(os::Descriptor(STDIN_FILENO).read_all(protocol::kMaxMessageBytes));
    if (!request) throw UserError("this helper is not for running by hand", "use the memtrace command");
    // A job must not wait for a server that compute nodes cannot reach.
    if (!request->may_download()) unsetenv("DEBUGINFOD_URLS");
    const wire::Names names = name_addresses(*request, container::noted_images(argc > 1 ? argv[1] : ""));
    return os::Descriptor(STDOUT_FILENO).write_all(names.SerializeAsString()) ? 0 : os::kExitFailure;
  });
}
