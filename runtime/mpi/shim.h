// What the runtime asks of a shim: the library that knows one MPI's ABI, and is loaded only once that MPI is up.
#pragma once

#include <cstdint>

namespace memtrace::shim {

struct Context {
  void* mpi_library;       // a handle for dlsym
  void* world;             // the variable that marks this MPI
  const char* job_folder;  // null unless the aggregator's address must cross nodes
  std::int32_t rank;       // the shim sets these two
  std::int32_t size;
};

constexpr const char* kEntryPoint = "memtrace_mpi_initialized";

}  // namespace memtrace::shim

extern "C" [[gnu::visibility("default")]] void memtrace_mpi_initialized(memtrace::shim::Context* context);
