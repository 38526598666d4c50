#include "launcher/supervise/program.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "runtime/layout/rank_folder.h"
#include "share/lib/os/files.h"
#include "share/lib/os/process.h"
#include "share/lib/os/search_path.h"
#include "share/lib/proc/executable.h"
#include "share/lib/text/printable.h"

namespace memtrace::cli {
namespace {

bool was_not_found(int error) { return error == ENOENT || error == ENOTDIR; }

std::string remedy_for(const std::string& program, int error) {
  if (!was_not_found(error)) return "check that it is a program for this machine, and that you may run it";
  if (std::error_code ignored; !fs::exists(program, ignored)) return "check its name and PATH";
  if (program.find('/') == std::string::npos) return "write it as " + text::shell_word("./" + program);
  return "check the interpreter that it names, and that a script has no Windows line ends";
}

void preload_runtime(const fs::path& rank_folder) {
  fs::path runtime = os::installed("lib/libmemtrace.so");
  // The loader splits LD_PRELOAD at these, with no way to quote them.
  if (runtime.string().find_first_of(" :") != std::string::npos) {
    std::error_code ignored;
    fs::create_symlink(runtime, rank_folder / runtime.filename(), ignored);
    runtime = rank_folder / runtime.filename();
  }
  // First, so that it can pass each call on to an allocator that the user preloads.
  const auto others = os::environment_value("LD_PRELOAD");
  setenv("LD_PRELOAD", (runtime.string() + (others ? ":" + *others : "")).c_str(), 1);
  setenv(layout::kFolderVariable, rank_folder.c_str(), 1);
  setenv("INTEL_LIBITTNOTIFY64", runtime.c_str(), 0);
}

void raise_by_default(int signal) {
  std::signal(signal, SIG_DFL);
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  raise(signal);
  sigprocmask(SIG_UNBLOCK, &only, nullptr);
  sigprocmask(SIG_BLOCK, &only, nullptr);
}

void pass_on(const siginfo_t& info, pid_t program, const Witness& witness) {
  // Asked in any case, so that the witness does not keep the signal for the next question.
  if (witness.also_received(info.si_signo) && getpgid(program) == getpgrp()) return;
  if (info.si_code == SI_QUEUE) {
    sigqueue(program, info.si_signo, info.si_value);
  } else {
    kill(program, info.si_signo);
  }
}

Ending ending_from(int wait_status, const rusage& used) {
  rusage own{};
  getrusage(RUSAGE_SELF, &own);
  return {wait_status, used.ru_maxrss > own.ru_maxrss ? used.ru_maxrss * 1024 : 0};
}

}  // namespace

StartError::StartError(const std::string& program, int error)
    : UserError(fmt::format("cannot run '{}': {}", text::printable(program), std::strerror(error)),
                remedy_for(program, error)),
      exit_code_(was_not_found(error) ? 127 : 126) {}

SignalHold::SignalHold() {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, &mask_);
  struct sigaction by_default {};
  sigaction(SIGCHLD, &by_default, &child_action_);  // if it is ignored, no child can be waited for
}

void SignalHold::restore() const {
  sigaction(SIGCHLD, &child_action_, nullptr);
  sigprocmask(SIG_SETMASK, &mask_, nullptr);
}

pid_t start_program(const std::vector<std::string>& command, const std::optional<fs::path>& rank_folder,
                    const SignalHold& signals) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  const auto file = os::find_program(command.front());
  const bool preloads = rank_folder && !(file && proc::is_for_another_machine(proc::obstacle_in(*file)));

  auto [ours, theirs] = os::Descriptor::packet_pair();
  const pid_t supervisor = getpid();
  const pid_t program = fork();
  if (program < 0) throw StartError(command.front(), errno);
  if (program == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // the one signal that cannot be passed on
    if (getppid() != supervisor) raise(SIGKILL);
    if (preloads) preload_runtime(*rank_folder);
    signals.restore();
    execvp(arguments.front(), arguments.data());
    theirs.send(std::to_string(errno));
    _exit(127);
  }
  theirs = os::Descriptor();
  if (const auto error = ours.receive()) {
    waitpid(program, nullptr, 0);
    throw StartError(command.front(), std::stoi(*error));
  }
  return program;
}

Ending wait_for_program(pid_t program, const Witness& witness, const os::Descriptor& input,
                        const std::function<bool()>& hear) {
  sigset_t all;
  sigfillset(&all);
  int stop_signal = 0;
  bool stopped = false;
  const os::Descriptor signals(signalfd(-1, &all, SFD_CLOEXEC));
  std::array<pollfd, 2> inputs{{{signals.get(), POLLIN, 0}, {input.get(), POLLIN, 0}}};
  while (true) {
    if (signals && poll(inputs.data(), inputs.size(), -1) > 0 && inputs[1].revents != 0 && !hear()) inputs[1].fd = -1;
    if (signals && inputs[0].revents == 0) continue;
    siginfo_t info{};
    if (sigwaitinfo(&all, &info) < 0) continue;
    const bool is_from_child = info.si_signo == SIGCHLD && info.si_code > 0;
    if (!is_from_child) pass_on(info, program, witness);
    if (info.si_signo == SIGTSTP || info.si_signo == SIGTTIN || info.si_signo == SIGTTOU) stop_signal = info.si_signo;

    int status = 0;
    for (rusage used{}; wait4(program, &status, WNOHANG | WUNTRACED | WCONTINUED, &used) == program;) {
      if (WIFEXITED(status) || WIFSIGNALED(status)) return ending_from(status, used);
      stopped = WIFSTOPPED(status);
    }
    // A shell must see the job stop. But if only the program was stopped, nobody would continue us.
    if (stopped && stop_signal != 0) raise_by_default(std::exchange(stop_signal, 0));
  }
}

int end_like(const Ending& ending) {
  if (WIFEXITED(ending.wait_status)) return WEXITSTATUS(ending.wait_status);
  prctl(PR_SET_DUMPABLE, 0);  // our core file would replace the program's
  raise_by_default(WTERMSIG(ending.wait_status));
  return 128 + WTERMSIG(ending.wait_status);
}

}  // namespace memtrace::cli
