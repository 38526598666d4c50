#include "runtime/start/startup.h"

#include <dlfcn.h>
#include <pthread.h>
#include <strings.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "runtime/bind/loaded_modules.h"
#include "runtime/record/session.h"
#include "runtime/start/agent_start.h"

namespace memtrace::runtime {

bool has_started = false;

namespace {

// Set for the children of a process whose agent refused to start, so that they do not try and warn again.
constexpr const char* kUnprofiled = "/dev/null";
constexpr std::int64_t kWakeCheckNs = 100'000'000;

std::array<char, 400> folder;
layout::Orders orders;
bool asked_for_agent = false;
bool is_second_copy = false;

void name_folder(const char* path) { std::snprintf(folder.data(), folder.size(), "%s", path); }

bool is_in_loader(const void* caller) { return module_at(caller).bias == getauxval(AT_BASE); }

void join_folder() {
  std::array<char, 512> path{};
  std::snprintf(path.data(), path.size(), "%s/%s", folder.data(), layout::kOrdersFile);
  if (kernel::read_file(path.data(), &orders, sizeof orders) != sizeof orders) return;
  prepare_stacks();
  begin_recording(folder.data(), orders);
}

void ask_for_agent() {
  asked_for_agent = true;
  start_agent(folder) ? join_folder() : name_folder(kUnprofiled);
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
  if (lstat(path.data(), &status) != 0 || status.st_uid != geteuid() || !S_ISREG(status.st_mode)) return;
  decltype(folder) given{};
  if (kernel::read_file(path.data(), given.data(), given.size() - 1) > 0 && unlink(path.data()) == 0) {
    start_in_folder(given.data());
  }
}

bool is_told_to_sleep() {
  const char* value = secure_getenv(layout::kDormantVariable);
  return value != nullptr && std::ranges::any_of(std::array{"1", "true", "yes", "on"},
                                                 [value](const char* yes) { return strcasecmp(value, yes) == 0; });
}

void start() {
  if (std::exchange(has_started, true)) return;
  prepare_module_lookup();
  // Another copy of the runtime may come first. It passes every call on to this one.
  is_second_copy = module_at(dlsym(RTLD_DEFAULT, "memtrace_runtime")).name != module_at(&has_started).name;
  if (is_second_copy) return name_folder(kUnprofiled);
  when_dormant(wake_if_called);
  if (const char* inherited = secure_getenv(layout::kFolderVariable)) {
    name_folder(inherited);
    join_folder();
  } else if (is_told_to_sleep()) {
    name_folder(kUnprofiled);
    prepare_stacks();  // now, so that waking need not call the loader from inside malloc
  } else if (is_a_rank()) {
    ask_for_agent();
  }
}

// Not from inside an allocation, which may be setenv's own.
void pass_folder_to_children() {
  if (asked_for_agent) setenv(layout::kFolderVariable, folder.data(), 1);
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
  pass_folder_to_children();
  follow_forks_and_exit();
}

void follow_forks_and_exit() {
  pthread_atfork(nullptr, nullptr, leave_parents_ledger);
  on_exit([](int status, void*) { note_exit(status); }, nullptr);
}

void start_at_mpi_init() {
  const OwnWork own_work;
  if (ledger_header() != nullptr) prepare_stacks();
  if (folder[0] != '\0') return;
  ask_for_agent();
  pass_folder_to_children();
}

void start_in_folder(const char* path) {
  end_recording();
  name_folder(path);
  join_folder();
}

bool is_a_rank() { return std::ranges::any_of(layout::kRankVariables, secure_getenv); }

bool is_first_copy() { return !is_second_copy; }

const char* rank_folder() { return folder.data(); }

const layout::Orders& rank_orders() { return orders; }

void note_exit(int status) {
  layout::Header* header = ledger_header();
  if (header == nullptr || header->pid != getpid()) return;
  const OwnWork own_work;
  layout::LastWords& words = header->last_words;
  kernel::read_file("/proc/thread-self/status", words.proc_status.data(), words.proc_status.size() - 1);
  kernel::read_file("/proc/thread-self/smaps_rollup", words.smaps_rollup.data(), words.smaps_rollup.size() - 1);
  words.status = status & 0xff;
  __atomic_store_n(&words.exited, 1, __ATOMIC_RELEASE);
}

}  // namespace memtrace::runtime
