// Memory for what a scan collects while the process waits. It comes in huge pages, since faulting in small ones would
// be most of the pause. Nothing is given back before the scanner ends.
#pragma once

#include <memory_resource>

namespace memtrace::agent::holders {

std::pmr::memory_resource* arena();

}  // namespace memtrace::agent::holders
