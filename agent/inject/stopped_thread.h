// One thread of another process, stopped by ptrace for as long as this lives, and then as it was.
// Use it in a process that ends soon: a thread that never comes to its stop is let go only then.
#pragma once

#include <memory>

#include "agent/inject/machine.h"
#include "share/lib/os/descriptor.h"

namespace memtrace::agent {

class StoppedThread {
 public:
  // Null if the thread has ended. Throws UserError if it may not be traced, or does not stop.
  static std::unique_ptr<StoppedThread> stop(int pid, int thread);

  StoppedThread(int pid, int thread) : pid_(pid), thread_(thread) {}
  StoppedThread(const StoppedThread&) = delete;
  StoppedThread& operator=(const StoppedThread&) = delete;
  ~StoppedThread();

  [[nodiscard]] const machine::Registers& registers() const { return registers_; }
  // What all of its registers hold, the vector ones too.
  [[nodiscard]] std::vector<std::uint64_t> register_words() const;

  // Has the thread call `function(text, number)`, with its signals held back. Afterwards its registers and mask are
  // as before. Throws UserError if that does not return in time; the thread then goes back by itself when it does.
  void call(std::uint64_t function, const std::string& text, std::uint64_t number, std::uint64_t signal_return);

  [[nodiscard]] std::string read(std::uint64_t address, std::size_t size) const;
  void write(std::uint64_t address, std::string_view bytes) const;

 private:
  enum class Stop { interrupt, system_call, gone, timeout };
  Stop wait(int resume_request, double deadline_s);
  void run_until_return(const machine::Call& call);
  void transfer(int request, int set, void* bytes, std::size_t& size) const;
  [[nodiscard]] machine::Registers get_registers() const;
  void set_registers(machine::Registers registers) const;

  int pid_;
  int thread_;
  machine::Registers registers_{};
};

}  // namespace memtrace::agent
