// The memtrace command.
#include "launcher/commands/commands.h"
#include "share/lib/os/log.h"

int main(int argc, char** argv) {
  return memtrace::os::guarded_main([&] { return memtrace::cli::dispatch({argv + 1, argv + argc}); });
}
