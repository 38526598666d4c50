// CUDA's driver calls. CUPTI hands over each one's arguments as a struct, in which pointers and sizes are words.
#pragma once

#include <span>

#include "runtime/record/device_effect.h"

namespace memtrace::runtime::devices {

// Named without _ptds or _ptsz.
std::span<const DriverCall> cuda_calls();
const Backend& cuda_backend();
void look_up_cuda_functions();

}  // namespace memtrace::runtime::devices
