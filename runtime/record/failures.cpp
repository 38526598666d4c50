#include "runtime/record/failures.h"

#include <sys/resource.h>

#include <cstdlib>
#include <cstring>

#include "runtime/record/recording.h"

namespace memtrace::runtime {
namespace {

constexpr std::int64_t kCountingPeriodNs = 1'000'000'000;

std::int64_t limit_of(decltype(RLIMIT_AS) resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? 0 : static_cast<std::int64_t>(limit.rlim_cur);
}

std::int64_t count_mappings() {
  const kernel::Descriptor file("/proc/self/maps", O_RDONLY);
  std::array<char, 1024> text;
  std::int64_t lines = 0;
  for (long size = 0; (size = syscall(SYS_read, file.get(), text.data(), text.size())) > 0;) {
    lines += std::count(text.begin(), text.begin() + size, '\n');
  }
  return lines;
}

layout::Failure describe(const char* call, std::size_t size, int error) {
  layout::Failure failure{};
  failure.at_ns = kernel::clock_ns();
  failure.size = size;
  failure.error = error;
  std::memcpy(failure.call.data(), call, strnlen(call, failure.call.size() - 1));
  std::array<char, 128> pages{};
  kernel::read_file("/proc/self/statm", pages.data(), pages.size() - 1);
  const char* second = std::strchr(pages.data(), ' ');
  failure.virtual_size = kernel::number_in(pages.data()) * getpagesize();
  failure.rss = second == nullptr ? 0 : kernel::number_in(second + 1) * getpagesize();
  failure.address_limit = limit_of(RLIMIT_AS);
  failure.data_limit = limit_of(RLIMIT_DATA);
  // Slow, and a program may fail again and again.
  static std::atomic<std::int64_t> counted_ns;
  static std::atomic<std::int64_t> mappings;
  if (failure.at_ns - counted_ns > kCountingPeriodNs) {
    counted_ns = failure.at_ns;
    mappings = count_mappings();
  }
  failure.mappings = mappings;
  return failure;
}

void append(layout::Header& header, layout::Failure& failure, StackId stack) {
  failure.stack = static_cast<std::uint32_t>(stack);
  failure.heap = header.totals[index_of(MemoryKind::heap)].live;
  header.failures[layout::failure_slot(header.failure_count)] = failure;
  __atomic_store_n(&header.failure_count, header.failure_count + 1, __ATOMIC_RELEASE);
  ++header.changes;
}

}  // namespace

[[gnu::noinline]] void record_failure(MemoryKind kind, const char* call, std::size_t size, int error, void* caller,
                                      void* function, const layout::DeviceState& device) {
  if (this_thread.busy || open_ledger() == nullptr) return;
  const OwnWork own_work;
  layout::Failure failure = describe(call, size, error);
  failure.device = device;
  record_with_stack(kind, caller, function, {0, INT64_MAX}, [&](Ledger& ledger, StackId stack) {
    ledger.settle();
    append(ledger.header(), failure, stack);
  });
}

[[gnu::noinline]] void record_overflow(const char* which, std::size_t depth, std::size_t limit, void* place) {
  if (open_ledger() == nullptr) return;
  const OwnWork own_work;
  layout::Failure failure = describe(which, depth, EFAULT);
  failure.stack_limit = static_cast<std::int64_t>(limit);
  if (this_thread.holds_lock) return append(*ledger_header(), failure, StackId(index_of(MemoryKind::mapped)));
  record_with_stack(MemoryKind::mapped, place, nullptr, {0, INT64_MAX},
                    [&](Ledger& ledger, StackId stack) { append(ledger.header(), failure, stack); });
}

[[gnu::noinline]] bool memory_is_limited() {
  const OwnWork own_work;
  static std::atomic<char> overcommit;
  if (char mode = '0'; overcommit == 0) {
    kernel::read_file("/proc/sys/vm/overcommit_memory", &mode, 1);
    overcommit = mode;
  }
  return overcommit == '2' || limit_of(RLIMIT_AS) != 0 || limit_of(RLIMIT_DATA) != 0;
}

}  // namespace memtrace::runtime
