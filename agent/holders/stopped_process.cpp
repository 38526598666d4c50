#include "agent/holders/stopped_process.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace memtrace::agent::holders {
namespace {

// Of a process, as the threads that have stopped wait meanwhile.
constexpr int kSecondTries = 200;
constexpr int kSecondTriesOfThread = 50;

// A heap that is being changed does not add up, and nothing in it could then be called lost.
bool may_be_changing_heap(const StoppedThread& thread, const Modules& modules) {
  constexpr std::array kHeapCalls{SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise};
  if (const auto& call = thread.state().system_call) return std::ranges::count(kHeapCalls, call->number) > 0;
  const LoadedFile* file = modules.at(thread.state().program_counter);
  return file != nullptr && (file->role == LoadedFile::Role::libc || file->role == LoadedFile::Role::memtrace);
}

}  // namespace

StoppedProcess::StoppedProcess(int pid, const RemoteProcess& process, const Modules& modules) : process_(process) {
  int tries_left = kSecondTries;
  // A thread may start another until it has stopped.
  for (std::size_t known = SIZE_MAX; std::exchange(known, threads_.size()) != threads_.size();) {
    for (const int id : process.threads()) {
      if (threads_.contains(id)) continue;
      std::unique_ptr<StoppedThread>& thread = threads_[id] = StoppedThread::stop(pid, id);
      for (int tries = 0;
           thread && may_be_changing_heap(*thread, modules) && tries < kSecondTriesOfThread && tries_left > 0;
           ++tries, --tries_left) {
        thread.reset();
        usleep(20);
        thread = StoppedThread::stop(pid, id);
      }
    }
  }
}

std::vector<ThreadFacts> StoppedProcess::threads() const {
  std::vector<ThreadFacts> all;
  for (const auto& [id, thread] : threads_) {
    if (!thread) continue;
    all.push_back({thread->state().stack_pointer, thread->state().thread_pointer, thread->register_words(),
                   process_.stack_of(id)});
  }
  return all;
}

}  // namespace memtrace::agent::holders
