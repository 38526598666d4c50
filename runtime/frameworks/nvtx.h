// NVTX's nested ranges, as regions. Each module has its own copy of NVTX, which asks a tool to fill its tables.
#pragma once

#include <cstdint>

namespace memtrace::runtime::frameworks {

// What NVTX calls as InitializeInjectionNvtx2.
int serve_nvtx(const void* (*table_numbered)(std::uint32_t));

}  // namespace memtrace::runtime::frameworks
