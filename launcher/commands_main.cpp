// Every command of memtrace, with the libraries that reading a job file takes. See memtrace_main.cpp.
#include "launcher/commands/commands.h"
#include "share/lib/os/log.h"

int main(int argc, char** argv) {
  return memtrace::os::guarded_main([&] { return memtrace::cli::dispatch({argv + 1, argv + argc}); });
}
