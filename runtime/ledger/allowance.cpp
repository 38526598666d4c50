#include "runtime/ledger/allowance.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>

namespace memtrace::runtime::allowance {
namespace {

constexpr std::size_t kShareOfLimit = 32;
constexpr std::size_t kSmallBytes = 32 << 10;  // tables double, so few pieces are this small

std::atomic<std::size_t> most = kUnbounded;
std::atomic<std::int64_t> used;

void heed(std::uint64_t limit) { most = std::min(most.load(), std::max<std::size_t>(limit / kShareOfLimit, kLeast)); }

void heed_own_limits() {
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) heed(limit.rlim_cur);
  }
}

bool fits(std::size_t bytes) {
  return used + static_cast<std::int64_t>(bytes) <= static_cast<std::int64_t>(most.load());
}

}  // namespace

// A forked child inherits the count, but none of the pages.
void lift() {
  used = 0;
  most = kUnbounded;
}

void bound(std::uint64_t memory_limit) {
  used = 0;
  most = kUsual;
  if (memory_limit != 0) heed(memory_limit);
  heed_own_limits();
}

bool take(std::size_t bytes) {
  if (!fits(bytes)) return false;
  if (most != kUnbounded && bytes > kSmallBytes) heed_own_limits();
  if (!fits(bytes)) return false;
  used += static_cast<std::int64_t>(bytes);
  return true;
}

void give_back(std::size_t bytes) { used -= static_cast<std::int64_t>(bytes); }

std::size_t whole() { return most; }

}  // namespace memtrace::runtime::allowance
