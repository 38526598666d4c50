// Turns a linker's name into the name that the programmer wrote.
#pragma once

#include <string>

namespace memtrace::agent {

// `ns::f<int>` for C++, without parameters; `grid::relax` for Fortran. A compiler's suffixes, such as `._omp_fn.0`
// and `.constprop.0`, are dropped. Only in `fortran` code does a plain name lose its trailing underscore.
std::string demangle(std::string symbol, bool fortran);

}  // namespace memtrace::agent
