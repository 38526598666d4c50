// The requests of ptrace, for one thread of another process. It is traced for as long as this lives.
#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <string>

namespace memtrace::agent {

class Tracee {
 public:
  Tracee(int pid, int thread) : pid_(pid), thread_(thread) {}
  Tracee(const Tracee&) = delete;
  Tracee& operator=(const Tracee&) = delete;
  ~Tracee();

  // False if it has ended. Throws UserError if it may not be traced.
  [[nodiscard]] bool seize() const;

  enum class Stop { interrupt, system_call, gone, timeout };
  // These pass on any signal that comes first.
  [[nodiscard]] Stop stop() const;
  // From a stop, through what is left of its system call, to where it would go back to the program.
  [[nodiscard]] Stop stop_again() const;
  [[nodiscard]] Stop run_to_system_call(double deadline_s, const std::function<void()>& before_signal = {}) const;

  // Empty if the processor has no such set.
  [[nodiscard]] std::string register_set(int set, std::size_t most_bytes = 1 << 16) const;
  void put_register_set(int set, std::string_view bytes) const;
  template <typename Set>
  [[nodiscard]] Set get(int set) const {
    Set value{};
    register_set(set, sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  template <typename Set>
  void put(int set, const Set& value) const {
    put_register_set(set, {reinterpret_cast<const char*>(&value), sizeof value});
  }

  [[nodiscard]] std::uint64_t signal_mask() const;
  void set_signal_mask(std::uint64_t mask) const;
  // All but those of faults, since a fault that is blocked kills, whatever handler the program has.
  void hold_signals(std::uint64_t mask) const;

  // The kernel's line on the call that it waits in: its number and arguments, and where it was made.
  [[nodiscard]] std::string waits_in() const;

  [[nodiscard]] std::string read(std::uint64_t address, std::size_t size) const;
  void write(std::uint64_t address, std::string_view bytes) const;

  static constexpr double kStopS = 5;

 private:
  [[nodiscard]] Stop wait(int resume_request, double deadline_s, const std::function<void()>& before_signal = {}) const;
  [[nodiscard]] std::string file(const char* name) const;

  int pid_;
  int thread_;
};

}  // namespace memtrace::agent
