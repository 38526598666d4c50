// The handles that ITT and NVTX give out for a text. A program may keep one for good, or ask anew each time.
#pragma once

#include <atomic>
#include <string_view>

#include "runtime/layout/region_layout.h"

namespace memtrace::runtime::frameworks {

// These two are laid out as ittnotify.h has them.
struct IttDomain {
  volatile int is_enabled;
  const char* name;
  std::array<void*, 3> reserved;
  IttDomain* next;
};

struct TextHandle {
  const char* text;
  std::array<void*, 4> reserved;
};

struct Handles {
  std::atomic<std::uint64_t> key;
  TextHandle of_text;
  IttDomain of_domain;
  layout::NameText text;
};

// The same for the same text. Once there is no room, all new texts share one.
Handles& handles_of(std::string_view text);

}  // namespace memtrace::runtime::frameworks
