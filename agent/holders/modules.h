// The loaded ELF files of a process: where their code and variables lie, and what those are called.
#pragma once

#include "agent/holders/remote_memory.h"
#include "agent/inject/remote_process.h"

namespace memtrace::agent::holders {

struct LoadedFile {
  enum class Role : std::uint8_t { program, library, libc, allocator, memtrace };

  RemoteProcess::Module module;
  std::string name;
  Role role = Role::library;
  Address bias = 0;
  std::vector<Span> segments{};  // other mappings may lie between them
  std::vector<Span> variables{};
  Address thread_local_bytes = 0;
  Address thread_local_alignment = 0;

  // The symbol that covers the address, as the linker names it. Empty if there is none.
  [[nodiscard]] std::string symbol_at(Address address) const;
  // The same as the programmer wrote it, or else `file+0x1a2b`.
  [[nodiscard]] std::string name_at(Address address) const;
};

// One that is loaded later is missing, and its variables then count as memory of no known structure.
class Modules {
 public:
  Modules(int pid, const RemoteProcess& process);

  [[nodiscard]] const std::vector<LoadedFile>& all() const { return files_; }
  // Null if the address is in none.
  [[nodiscard]] const LoadedFile* at(Address address) const;

  // Where a thread's thread-local variables and its descriptor lie, or more.
  [[nodiscard]] Span thread_locals(Address thread_pointer) const;
  // Empty unless it is one of the program's own.
  [[nodiscard]] std::string thread_local_name(Address thread_pointer, Address address) const;

 private:
  std::vector<LoadedFile> files_;
};

}  // namespace memtrace::agent::holders
