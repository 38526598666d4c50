#include "runtime/record/framework_blocks.h"

#include "runtime/record/failures.h"
#include "runtime/record/objects.h"
#include "runtime/record/recorder.h"
#include "runtime/record/recording.h"
#include "runtime/record/regions.h"

namespace memtrace::runtime {
namespace {

using layout::NameKind;

constexpr std::int64_t kSameRefusalNs = 1'000'000'000;

// A pool of the program's own may begin at the same address.
std::uintptr_t key_of(const void* block) { return reinterpret_cast<std::uintptr_t>(block) | std::uintptr_t{1} << 63; }

// As much of it as there is room for.
const Name* whole_name(const MemorySpace& space, std::string_view label) {
  Name* name = nullptr;
  for (const auto& [kind, text] : {std::pair(NameKind::framework, space.framework),
                                   std::pair(NameKind::space, space.name), std::pair(NameKind::label, label)}) {
    Name* inner = text.empty() ? nullptr : name_for(name, kind, text);
    if (inner == nullptr) break;
    name = inner;
  }
  return name;
}

bool has_driver_just_refused(const layout::Header& header, std::int64_t now_ns) {
  if (header.failure_count == 0) return false;
  const layout::Failure& last = header.failures[layout::failure_slot(header.failure_count - 1)];
  return last.device.number != 0 && now_ns - last.at_ns < kSameRefusalNs;
}

}  // namespace

void record_framework_block(const MemorySpace& space, std::string_view label, const void* block, std::size_t size,
                            void* caller) {
  if (block == nullptr || size == 0 || this_thread.sampler.skips(size) || this_thread.busy) return;
  const float weight = weigh_allocation(size, caller);
  if (weight == 0) return;
  const std::uintptr_t key = key_of(block);
  record_with_stack(MemoryKind::pool, caller, nullptr, {key, Share{size, weight}.bytes(), whole_name(space, label)},
                    [=](Ledger& ledger, StackId stack) {
                      ledger.allocate_block({key, size, weight, stack}, BlockSet::pool);
                    });
}

void record_framework_free(const void* block) { record_pool_free(reinterpret_cast<const void*>(key_of(block))); }

void record_cache_level(const MemorySpace& space, layout::CacheLevel level) {
  with_ledger([&](Process&, Ledger& ledger) { ledger.update_cache(space.framework, space.name, level); });
}

void record_cache_refusal(const MemorySpace& space, layout::CacheLevel level, std::size_t size, void* caller) {
  bool is_known = true;
  with_ledger([&](Process&, Ledger& ledger) {
    const std::int64_t now_ns = kernel::clock_ns();
    is_known = has_driver_just_refused(ledger.header(), now_ns);
    layout::Cache* cache = ledger.update_cache(space.framework, space.name, level);
    if (cache == nullptr) return;
    cache->at_refusal = level;
    cache->refused_ns = now_ns;
    cache->refused_size = static_cast<std::int64_t>(std::min<std::size_t>(size, INT64_MAX));
    // The exception is about to free the blocks that are to blame.
    if (++cache->refusals <= layout::kMaxMarksOfOneName) ledger.mark("out of memory");
  });
  // The framework may have a limit of its own, or a driver that is not followed.
  if (!is_known) record_failure(MemoryKind::device, space.framework.data(), size, ENOMEM, caller);
}

}  // namespace memtrace::runtime
