// What the runtime and the monitor both need of Level Zero's ze_api.h.
#pragma once

#include "runtime/layout/uuid.h"

namespace memtrace::layout::ze {

// The start of each structure that a call takes or fills.
struct Tag {
  std::uint32_t type;
  const Tag* next = nullptr;
};

struct DeviceProperties {
  Tag tag{3};
  std::array<std::uint64_t, 10> facts{};
  Uuid uuid{};
  std::array<char, 256> name{};
};

}  // namespace memtrace::layout::ze
