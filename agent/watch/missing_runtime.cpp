#include "agent/watch/missing_runtime.h"

#include <unistd.h>

#include "runtime/layout/engines.h"
#include "share/lib/os/search_path.h"
#include "share/lib/proc/executable.h"

namespace memtrace::agent {

void MissingRuntime::look_at(const ProcessFacts& main) {
  if (main.has_ledger || main.end.kind != EndKind::running || looked_at_ == main.command) return;
  looked_at_ = main.command;
  obstacle_ = proc::obstacle_of(main.pid);
}

void MissingRuntime::record_gap(const ProcessFacts& main, RankRecord& record) {
  const bool is_engine = layout::kEngineProcesses.contains(main.command) && has_container();
  if (main.has_ledger && !is_engine) return;
  if (launch_.attached()) return record.record_gap(GapKind::not_woken, main.command, main.start_s);
  if (is_engine) return record.record_gap(GapKind::no_ledger, main.command, main.start_s, {}, Obstacle::container);

  // It may have ended before the first reading, or be one that we may not look at.
  const std::string& name = launch_.job().command(0);
  const auto file =
      os::find_program(name.find('/') == name.npos ? name : (launch_.job().directory() / fs::path(name)).string());
  const auto named = file && !has_container() ? proc::obstacle_in(*file) : std::nullopt;
  // So does the loader end a program that it cannot start. Nothing ran, and so nothing was missed.
  if (!named && !obstacle_ && main.end.kind == EndKind::exit && main.end.code == 127)
    return record.warn(main.command + " ended before its own code ran, as when the loader misses a library. Try ldd");
  record.record_gap(GapKind::no_ledger, main.command, main.start_s, {},
                    named.value_or(obstacle_.value_or(has_container() ? Obstacle::no_preload : Obstacle::no_folder)));
}

bool MissingRuntime::has_container() {
  return has_container_ = has_container_ || access((folder_ / layout::kContainerScript).c_str(), F_OK) == 0;
}

}  // namespace memtrace::agent
