// The memtrace command.
#include "agent/os/log.h"
#include "launcher/commands/commands.h"

int main(int argc, char** argv) {
  return memtrace::guarded_main([&] { return memtrace::dispatch({argv + 1, argv + argc}); });
}
