// The memtrace command. It stays beside every rank, so it only runs programs: for all else, errors and help included,
// it becomes libexec's memtrace, whose libraries would cost each rank megabytes.
#include "launcher/run/options.h"
#include "launcher/supervise/before_launcher.h"
#include "share/lib/os/log.h"

int main(int argc, char** argv) {
  using namespace memtrace::cli;
  return memtrace::os::guarded_main([&] {
    const Words arguments(argv + 1, argv + argc);
    if (const auto rank = take_rank_command(arguments)) return run_command(rank->program, rank->options);
    memtrace::protocol::GivenOptions given;
    if (const auto program = parse_plain_run(arguments, given)) return run_command(*program, given);
    hand_over_to("memtrace", arguments);
  });
}
