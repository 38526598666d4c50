#include "runtime/start/startup.h"

#include <dlfcn.h>
#include <strings.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "runtime/bind/glibc.h"
#include "runtime/bind/loaded_modules.h"
#include "runtime/layout/launchers.h"
#include "runtime/ledger/join_text.h"
#include "runtime/ledger/page_array.h"
#include "runtime/machine/machine.h"
#include "runtime/record/overflow.h"
#include "runtime/record/session.h"
#include "runtime/start/agent_start.h"
#include "runtime/start/scan_wait.h"

namespace memtrace::runtime {

StartState start_state = StartState::not_begun;

namespace {

// Set for the children of a process whose agent refused to start, so that they do not try and warn again.
constexpr const char* kUnprofiled = "/dev/null";
constexpr std::int64_t kWakeCheckNs = 100'000'000;
constexpr std::int64_t kBriefLifeNs = 5'000'000;
constexpr std::size_t kLoaderStackBytes = 256 << 10;
// The user's word to Slurm's task prolog, which also holds against a preload that a step has inherited.
constexpr const char* kOptInVariable = "MEMTRACE";

std::array<char, 400> folder;
constinit layout::RecordingSettings settings{};

void name_folder(const char* path) { join_text(folder, {path}); }

bool is_in_loader(const void* caller) { return module_at(caller).bias == getauxval(AT_BASE); }

void join_folder() {
  std::array<char, 512> path{};
  join_text(path, {folder.data(), "/", layout::kSettingsFile});
  if (kernel::read_file(path.data(), &settings, sizeof settings) != sizeof settings) return;
  prepare_stacks();
  begin_recording(folder.data(), settings);
}

void ask_for_agent() {
  const AgentStart outcome = start_agent(folder);
  if (outcome == AgentStart::not_a_rank) return name_folder("");
  start_state = StartState::asked;
  outcome == AgentStart::started ? join_folder() : name_folder(kUnprofiled);
}

// Waking calls the loader, and the thread that wakes may have a tiny stack.
void wake(char* path) {
  const PageArray<char> stack(kLoaderStackBytes);
  if (stack.size() == 0) return;
  machine::memtrace_call_on_stack(path, nullptr, stack.end(),
                                  [](void* given, void*) { start_in_folder(static_cast<char*>(given)); });
}

// Whoever removes the file has taken it, so one thread wakes the process, once.
[[gnu::noinline]] void wake_if_called(const void* caller) {
  static std::atomic<std::int64_t> next_check_ns;
  const std::int64_t now_ns = kernel::clock_ns(CLOCK_MONOTONIC_COARSE);
  if (now_ns < next_check_ns || this_thread.busy || is_in_loader(caller)) return;
  next_check_ns = now_ns + kWakeCheckNs;
  const OwnWork own_work;
  std::array<char, 64> path{};
  std::snprintf(path.data(), path.size(), layout::kWakeFileFormat, geteuid(), getpid());
  struct stat status {};
  if (!kernel::stat_at(path.data(), status, AT_SYMLINK_NOFOLLOW) || status.st_uid != geteuid() ||
      !S_ISREG(status.st_mode))
    return;
  decltype(folder) given{};
  if (kernel::read_file(path.data(), given.data(), given.size() - 1) > 0 && unlink(path.data()) == 0) {
    wake(given.data());
  }
}

bool is_set_to(const char* variable, const std::array<const char*, 4>& words) {
  const char* value = secure_getenv(variable);
  return value != nullptr && std::ranges::any_of(words, [=](const char* word) { return strcasecmp(value, word) == 0; });
}

bool is_told_to_sleep() {
  constexpr std::array kYes{"1", "true", "yes", "on"};
  constexpr std::array kNo{"0", "false", "no", "off"};
  return is_set_to(kOptInVariable, kNo) ||
         (is_set_to(layout::kDormantVariable, kYes) && !is_set_to(kOptInVariable, kYes));
}

// The process that srun started. Its children, and a batch script, have much the same variables.
bool is_a_task() {
  const char* pid = secure_getenv("SLURM_TASK_PID");
  return pid != nullptr && kernel::number_in(pid) == getpid() && secure_getenv("SLURM_STEP_ID") != nullptr;
}

void start() {
  if (has_started()) return;
  start_state = StartState::undecided;
  prepare_module_lookup();
  if (!has_glibc() || module_at(dlsym(RTLD_DEFAULT, "memtrace_runtime")).name != module_at(&start_state).name) {
    start_state = StartState::aside;
    return;
  }
  when_dormant(wake_if_called);
  if (const char* inherited = secure_getenv(layout::kFolderVariable)) {
    start_state = StartState::joined;
    name_folder(inherited);
    join_folder();
  } else if (is_told_to_sleep()) {
    start_state = StartState::dormant;
    // Better now than from inside malloc, but it would double the start-up of each short command in a job.
    if (is_a_rank() || is_a_task()) prepare_stacks();
  } else if (is_a_rank() || is_a_task()) {
    ask_for_agent();
  }
}

// Not from inside an allocation, which may be setenv's own.
void pass_folder_to_children() {
  if (start_state == StartState::asked) setenv(layout::kFolderVariable, folder.data(), 1);
}

void follow_forks_and_exit() {
  if (!has_glibc()) return;
  follow_forks();
  on_exit([](int status, void*) { note_exit(status); }, nullptr);
}

}  // namespace

[[gnu::noinline]] void start_from_allocation(const void* caller) {
  if (environ == nullptr) return;  // libc is not ready
  const OwnWork own_work;
  if (!is_in_loader(caller)) start();  // the loader cannot be reentered
}

void start_at_load() {
  const OwnWork own_work;
  start();
  if (ledger_header() == nullptr) signals::always_mask();  // a process that may never record keeps its handlers bare
  if (ledger_header() != nullptr) overflow::watch();
  pass_folder_to_children();
  follow_forks_and_exit();
  if (settings.scans_at_end != 0) wait_for_scan_at_exit();
}

void start_injected() {
  start_state = StartState::joined;
  follow_forks_and_exit();
}

void start_at_mpi_init() {
  const OwnWork own_work;
  if (ledger_header() != nullptr || start_state == StartState::dormant) prepare_stacks();
  if (start_state != StartState::undecided) return;
  ask_for_agent();
  pass_folder_to_children();
}

void start_in_folder(const char* path) {
  end_recording();
  if (start_state == StartState::undecided) start_state = StartState::joined;
  name_folder(path);
  join_folder();
}

bool is_a_rank() { return std::ranges::any_of(layout::kLaunchers, secure_getenv, &layout::Launcher::starts_runtime); }

bool is_first_copy() { return start_state != StartState::aside; }

const char* rank_folder() { return folder.data(); }

const layout::RecordingSettings& rank_settings() { return settings; }

void note_exit(int status) {
  layout::Header* header = is_recording_process() ? ledger_header() : nullptr;
  if (header == nullptr) return;
  const OwnWork own_work;
  layout::ExitSnapshot& words = header->exit_snapshot;
  kernel::read_file("/proc/thread-self/status", words.proc_status.data(), words.proc_status.size() - 1);
  // Each file adds some percent to a short command. One that is no fork shares little but its libraries.
  if (header->forked != 0 || kernel::clock_ns() - header->started_ns > kBriefLifeNs)
    kernel::read_file("/proc/thread-self/smaps_rollup", words.smaps_rollup.data(), words.smaps_rollup.size() - 1);
  if (settings.reads_load != 0) {
    kernel::read_file("/proc/self/stat", words.proc_stat.data(), words.proc_stat.size() - 1);
    kernel::read_file("/proc/self/io", words.proc_io.data(), words.proc_io.size() - 1);
  }
  words.status = status & 0xff;
  __atomic_store_n(&words.exited, 1, __ATOMIC_RELEASE);
}

}  // namespace memtrace::runtime
