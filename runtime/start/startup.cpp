#include "runtime/start/startup.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/auxv.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "runtime/bind/loaded_modules.h"
#include "runtime/record/recorder.h"
#include "runtime/start/agent_start.h"

namespace memtrace::runtime {

bool has_started = false;

namespace {

// Set for the children of a process whose agent refused to start, so that they do not try and warn again.
constexpr const char* kUnprofiled = "/dev/null";

std::array<char, 400> folder;
layout::Orders orders;
bool recording = false;
bool asked_for_agent = false;

void stay_unprofiled() { std::snprintf(folder.data(), folder.size(), "%s", kUnprofiled); }

void join_folder() {
  std::array<char, 512> path{};
  std::snprintf(path.data(), path.size(), "%s/%s", folder.data(), layout::kOrdersFile);
  recording = kernel::read_file(path.data(), &orders, sizeof orders) == sizeof orders;
  if (recording) begin_recording(folder.data(), orders);
}

void ask_for_agent() {
  asked_for_agent = true;
  if (start_agent(folder)) {
    join_folder();
  } else {
    stay_unprofiled();
  }
}

void start() {
  if (std::exchange(has_started, true)) return;
  prepare_module_lookup();
  if (module_at(dlsym(RTLD_DEFAULT, "memtrace_runtime")).name != module_at(&has_started).name) {
    stay_unprofiled();  // another copy of the runtime comes first, and passes every call on to this one
  } else if (const char* inherited = secure_getenv(layout::kFolderVariable)) {
    std::snprintf(folder.data(), folder.size(), "%s", inherited);
    join_folder();
  } else if (std::ranges::any_of(layout::kRankVariables, secure_getenv)) {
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
  if (module_at(caller).bias != getauxval(AT_BASE)) start();  // the loader cannot be reentered
}

void start_at_load() {
  const OwnWork own_work;
  start();
  pass_folder_to_children();
  pthread_atfork(nullptr, nullptr, leave_parents_ledger);
  on_exit([](int status, void*) { note_exit(status); }, nullptr);
}

void start_at_mpi_init() {
  if (folder[0] != '\0') return;
  const OwnWork own_work;
  ask_for_agent();
  pass_folder_to_children();
}

const char* rank_folder() { return recording ? folder.data() : nullptr; }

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
