// Another process's modules, symbols and stacks, as libdw sees them from outside.
#pragma once

#include <elfutils/libdwfl.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/layout/words.h"

namespace memtrace::agent {

class RemoteProcess {
 public:
  // Throws UserError if it cannot be read.
  explicit RemoteProcess(int pid);

  struct Module {
    Dwfl_Module* handle = nullptr;

    explicit operator bool() const { return handle != nullptr; }
    bool operator==(const Module&) const = default;
    [[nodiscard]] std::string path() const;
    [[nodiscard]] std::string file_name() const;
    // Its address in the process, or 0.
    [[nodiscard]] std::uint64_t symbol(std::string_view name) const;
    // Null if its file cannot be read. Add `bias` to an ELF address.
    Elf* elf(std::uint64_t& bias) const;
  };
  [[nodiscard]] std::vector<Module> modules() const;
  // The first whose file name starts so.
  [[nodiscard]] Module module(layout::Words starts) const;

  struct Frame {
    std::uint64_t address;  // inside the instruction that is running, or that made the call
    bool was_interrupted;   // by us or by a signal, rather than making a call
    Module module;
    std::uint64_t stack_pointer = 0;  // its variables lie above this, and below the next frame's
  };
  // Innermost first. The thread must be stopped.
  [[nodiscard]] std::vector<Frame> stack_of(int thread) const;

  // Reads what unwinding will need, so that a thread is not kept waiting for it.
  void prepare() const;

  // The main one first.
  [[nodiscard]] std::vector<int> threads() const;

 private:
  int pid_;
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_;
};

}  // namespace memtrace::agent
