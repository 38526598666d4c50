// memtrace-scanner: reads a ScanRequest from standard input, and writes a ScanResult to standard output: its pause
// as soon as that is over, and then the whole.
// A process of its own, so that its memory goes when it is done, and the kernel lets the rank go on if it dies.
#include <unistd.h>

#include <cstdlib>

#include "agent/holders/scan.h"
#include "share/lib/os/descriptor.h"
#include "share/lib/os/log.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/limits.h"
#include "share/lib/text/user_error.h"

int main() {
  using namespace memtrace;
  return os::guarded_main([] {
    const auto request =
        protocol::parse<wire::ScanRequest>(os::Descriptor(STDIN_FILENO).read_all(protocol::kMaxMessageBytes));
    if (!request || request->pid() <= 0)
      throw UserError("this helper is not for running by hand", "use the memtrace command");
    unsetenv("DEBUGINFOD_URLS");
    const os::Descriptor output(STDOUT_FILENO);
    const auto write = [&](const wire::ScanResult& part) { return output.write_all(part.SerializeAsString()); };
    return write(agent::holders::scan(*request, write)) ? 0 : os::kExitFailure;
  });
}
