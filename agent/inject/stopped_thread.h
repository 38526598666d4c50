// One thread of another process, stopped by ptrace for as long as this lives, and then as it was.
// Use it in a process that ends soon: a thread that never comes to its stop is let go only then.
#pragma once

#include <memory>

#include "agent/inject/machine.h"

namespace memtrace::agent {

class StoppedThread {
 public:
  // Null if the thread has ended. Throws UserError if it may not be traced, or does not stop.
  static std::unique_ptr<StoppedThread> stop(int pid, int thread);

  StoppedThread(int pid, int thread) : tracee_(pid, thread) {}

  [[nodiscard]] const machine::ThreadState& state() const { return state_; }
  // What all of its registers hold, the vector ones too.
  [[nodiscard]] std::vector<std::uint64_t> register_words() const;

  // Has the thread call `function(text, number)`, with its signals held back. Afterwards its registers and mask are
  // as before. Throws UserError if that does not return in time; the thread then goes back by itself when it does.
  void call(std::uint64_t function, const std::string& text, std::uint64_t number, std::uint64_t signal_return) const;

  [[nodiscard]] const Tracee& tracee() const { return tracee_; }

 private:
  void run_until_return(const machine::Call& call) const;

  Tracee tracee_;
  machine::ThreadState state_;
};

}  // namespace memtrace::agent
