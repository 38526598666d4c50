#include "runtime/record/pins.h"

#include <algorithm>

namespace memtrace::runtime {
namespace {

constexpr std::size_t kBlocksRead = 1024;
constexpr std::uint64_t kLargestHole = std::uint64_t{1} << 40;

struct Chunk {
  static constexpr std::uint64_t kFollowsLiveChunk = 1;
  static constexpr std::uint64_t kIsMapped = 2;
  std::uint64_t size_below;
  std::uint64_t size_and_flags;
};

// Through the kernel, as a block that was freed unseen may be gone.
std::uint64_t hole_below(const kernel::Descriptor& memory, std::uint64_t block) {
  Chunk chunk{};
  if (syscall(SYS_pread64, memory.get(), &chunk, sizeof chunk, block - sizeof chunk) != sizeof chunk) return 0;
  const bool has_hole = (chunk.size_and_flags & (Chunk::kFollowsLiveChunk | Chunk::kIsMapped)) == 0;
  return has_hole && chunk.size_below < kLargestHole ? chunk.size_below : 0;
}

}  // namespace

bool heap_is_glibcs;

[[gnu::noinline]] void measure_pins(Ledger& ledger) {
  layout::Header& header = ledger.header();
  header.pins_answered = header.switches.pins_asked;
  if (!heap_is_glibcs) return;
  const kernel::Descriptor memory("/proc/thread-self/mem", O_RDONLY);
  const std::size_t stride = ledger.block_count() / kBlocksRead + 1;
  std::size_t seen = 0;
  std::array<layout::Pin, 64> pins{};
  ledger.for_each_live_block([&](const Block& block) {
    if (seen++ % stride != 0 || ledger.stack(block.stack).kind != MemoryKind::heap) return;
    const std::uint64_t hole = hole_below(memory, block.key);
    if (hole == 0) return;
    const auto stack = static_cast<std::uint32_t>(block.stack);
    auto* pin = std::ranges::find(pins, stack, &layout::Pin::stack);
    if (pin == pins.end()) *(pin = std::ranges::min_element(pins, {}, &layout::Pin::bytes)) = {0, stack};
    pin->bytes += static_cast<std::int64_t>(static_cast<double>(hole * stride) * block.weight);
  });
  std::ranges::partial_sort_copy(pins, header.pins, std::greater(), &layout::Pin::bytes, &layout::Pin::bytes);
}

}  // namespace memtrace::runtime
