// Kokkos and NVTX are mostly linked statically, and load the tool that a variable names. We answer their getenv, and
// leave the environment alone. Only then is it known which variable this Kokkos wants, and what the user has set:
// a new Kokkos warns of the old variable and aborts if the two differ, and a child may not have our files.
#pragma once

namespace memtrace::runtime::frameworks {

// What getenv is to return, given the true value.
const char* answer_to(const char* variable, const char* value);

// For libmemtrace-tool.so, which is what the answer names. Null if there is no such function.
void* tool_function(const char* name);

}  // namespace memtrace::runtime::frameworks
