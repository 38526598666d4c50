#include "agent/inject/stopped_thread.h"

#include <elf.h>
#include <fmt/core.h>

#include "agent/inject/refusal.h"
#include "share/lib/os/clock.h"
#include "share/lib/text/user_error.h"

namespace memtrace::agent {
namespace {

constexpr double kCallS = 20;

}  // namespace

std::unique_ptr<StoppedThread> StoppedThread::stop(int pid, int thread) {
  auto stopped = std::make_unique<StoppedThread>(pid, thread);
  if (!stopped->tracee_.seize()) return nullptr;
  const Tracee::Stop stop = machine::stop(stopped->tracee_, stopped->state_);
  if (stop == Tracee::Stop::gone) return nullptr;
  if (stop == Tracee::Stop::timeout) {
    throw UserError(fmt::format("its thread {} is held in the kernel, and does not stop", thread),
                    "try again once its file system or device answers");
  }
  return stopped;
}

// The order is such that the thread comes to no harm, wherever we are killed.
void StoppedThread::call(std::uint64_t function, const std::string& text, std::uint64_t number,
                         std::uint64_t signal_return) const {
  const machine::Call call = machine::prepare_call(tracee_, state_, function, text, number, signal_return);
  tracee_.write(call.stack_at, call.stack);
  tracee_.put(NT_PRSTATUS, call.registers);
  tracee_.hold_signals(call.signal_mask);
  run_until_return(call);
  machine::put_back(tracee_, state_, call);
}

void StoppedThread::run_until_return(const machine::Call& call) const {
  using Stop = Tracee::Stop;
  const double deadline_s = os::now_s() + kCallS;
  while (true) {
    const Stop stop = tracee_.run_to_system_call(deadline_s);
    if (stop == Stop::gone) throw ended_process();
    if (stop == Stop::timeout) {
      throw UserError("it did not finish loading memtrace's runtime in time. It goes on by itself when it has",
                      "check that the installation's file system answers on that node");
    }
    if (stop == Stop::system_call && machine::is_returning(tracee_.get<machine::Registers>(NT_PRSTATUS), call)) return;
  }
}

std::vector<std::uint64_t> StoppedThread::register_words() const {
  constexpr std::size_t kMostBytes = 16 << 10;
  std::vector<std::uint64_t> words;
  for (const int set : machine::kRegisterSets) {
    const std::string bytes = tracee_.register_set(set, kMostBytes);
    const std::size_t before = words.size();
    words.resize(before + bytes.size() / sizeof words[0]);
    bytes.copy(reinterpret_cast<char*>(words.data() + before), (words.size() - before) * sizeof words[0]);
  }
  return words;
}

}  // namespace memtrace::agent
