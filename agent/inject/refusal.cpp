#include "agent/inject/refusal.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <sstream>

#include "share/lib/os/descriptor.h"
#include "share/lib/proc/areas.h"
#include "share/lib/proc/executable.h"
#include "share/lib/text/units.h"

namespace memtrace::agent {
namespace {

constexpr const char* kStartUnderMemtrace = "start the job with `memtrace --start-paused`, and attach to that";

// The first word of a line of `status`.
std::string status_word(const fs::path& folder, const std::string& name) {
  const std::string status = "\n" + os::read_file(folder / "status").value_or("");
  const std::size_t line = status.find("\n" + name + ":");
  std::string word;
  if (line != std::string::npos)
    std::istringstream(status.substr(line + name.size() + 2, status.find('\n', line + 1) - line - name.size() - 2)) >>
        word;
  return word;
}

fs::path folder_of(int pid) { return fmt::format("/proc/{}", pid); }

}  // namespace

bool has_ended(int pid, int thread) {
  const std::string state = status_word(folder_of(pid) / "task" / std::to_string(thread), "State");
  return state.empty() || state == "Z" || state == "X";
}

void require_own(int pid) {
  const std::string owner = status_word(folder_of(pid), "Uid");
  if (owner.empty() || (has_ended(pid, pid) && status_word(folder_of(pid), "Threads") == "1")) {
    throw UserError("there is no such process", "check the pid, and give --nodes if it is on another node");
  }
  // Root too: the process could not write to a ledger in root's private folder.
  if (text::to_integer(owner) != geteuid()) {
    throw UserError(fmt::format("it belongs to another user (uid {})", owner), "run memtrace as that user");
  }
}

void require_injectable(int pid) {
  const fs::path folder = folder_of(pid);
  if (!os::Descriptor::open(folder / "exe", O_RDONLY) && errno == EACCES) throw why_not_traceable(pid);
  const auto obstacle = proc::obstacle_of(pid);
  if (proc::is_for_another_machine(obstacle))
    throw UserError("it is a program for another architecture", "build it as a 64-bit program for this machine");
  if (obstacle == Obstacle::musl)
    throw UserError(fmt::format("it {}", facts_of(*obstacle).state), facts_of(*obstacle).remedy);
  bool has_loader = false;
  const std::vector<proc::Area> areas = proc::parse_areas(os::read_file(folder / "maps").value_or(""));
  if (areas.empty() && !has_ended(pid, pid)) throw ended_process();  // it is giving its memory back
  for (const proc::Area& area : areas) {
    const std::string name = fs::path(area.path).filename();
    has_loader = has_loader || name.starts_with("ld-linux") || name.starts_with("ld-2.");
  }
  if (!has_loader) {
    throw UserError("it is statically linked, so no library can be loaded into it",
                    "link it dynamically. `memtrace PROGRAM` still records a static program's resident memory");
  }
  if (status_word(folder, "TracerPid") != "0") throw why_not_traceable(pid);
  if (status_word(folder, "State") == "T") {
    throw UserError("it is stopped", fmt::format("continue it with `kill -CONT {}`, then attach", pid));
  }
  if (status_word(folder, "x86_Thread_features") == "shstk") {
    throw UserError("it has a shadow stack, which forbids a call from outside", kStartUnderMemtrace);
  }
}

UserError ended_process() { return {"it has ended", "attach to a job that is running"}; }

UserError why_not_traceable(int pid, const fs::path& root) {
  const fs::path folder = root / "proc" / std::to_string(pid);
  if (status_word(folder, "State") == "Z" && status_word(folder, "Threads") == "1") return ended_process();
  const std::string tracer = status_word(folder, "TracerPid");
  if (!tracer.empty() && tracer != "0") {
    return {fmt::format("it is already traced by pid {}", tracer), "detach that debugger or tracer first"};
  }
  const auto scope = text::to_integer(os::read_file(root / "proc/sys/kernel/yama/ptrace_scope").value_or(""));
  if (scope > 0) {
    return {fmt::format("kernel.yama.ptrace_scope is {}", *scope),
            fmt::format("{}, or ask an administrator to allow ptrace", kStartUnderMemtrace)};
  }
  return {"the kernel does not let it be traced: it is setuid or not dumpable, or a sandbox forbids ptrace",
          kStartUnderMemtrace};
}

}  // namespace memtrace::agent
