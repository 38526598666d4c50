// Divides the anonymous memory whose pages say nothing of their owner: small blocks, and what lies between them.
#pragma once

#include "agent/account/division.h"

namespace memtrace::agent {

struct Pools {
  Bytes main_heap = 0;
  Bytes arenas = 0;
  Bytes other = 0;
  std::int64_t arena_count = 0;
  std::string_view allocator{};  // the library, if it is not glibc

  // The blocks that have their pages already.
  struct Large {
    Residency residency;
    double blocks = 0;
  };
  std::map<UsageKey, Large> large;
};

void divide_pools(const ProcessView& process, const Pools& pools, Account& account);

}  // namespace memtrace::agent
