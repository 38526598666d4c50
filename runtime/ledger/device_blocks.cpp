#include "runtime/ledger/device_blocks.h"

#include "runtime/ledger/accounts.h"

namespace memtrace::runtime {
namespace {

constexpr std::size_t kRememberedFrees = 4096;

}  // namespace

layout::DevicePages* DeviceBlocks::pages() {
  if (pages_ == nullptr)
    pages_ = static_cast<layout::DevicePages*>(file_.extend(sizeof *pages_, file_.header().device_pages_offset));
  return pages_;
}

void DeviceBlocks::account(const DeviceBlock& block, int sign) {
  if (!block.is_counted()) return;
  const std::int64_t bytes = sign * static_cast<std::int64_t>(block.size);
  layout::Stack& stack = calls_[block.stack];
  Accounts accounts(file_.header());
  if (sign > 0) Accounts::count_allocation(stack, {block.size});
  accounts.change(stack, bytes, 0, sign);
  accounts.note_peak(stack.kind, block.stack);
  ages_.change(stack, block.born, bytes);
  if (sign < 0) ages_.count_freed(stack, block.born, -bytes);

  if (block.share < 0) return;
  const auto change = [bytes](auto& sum) { sum.peak = std::max(sum.peak, sum.live += bytes); };
  change(shares_[block.share]);
  if (stack.kind == MemoryKind::device) change(pages_->devices[block.device]);
}

// As it leaves its table.
void DeviceBlocks::drop(const DeviceBlock& block) {
  if (block.references == 0) {
    --freed_;
  } else if (block.tenure == Tenure::mapping) {
    release({block.owner, true});
  } else {
    account(block, -1);
  }
}

void DeviceBlocks::forget(BlockName name, std::uint64_t size) {
  const std::uintptr_t end = name.value + (name.is_handle ? 1 : std::max<std::uint64_t>(size, 1));
  table_of(name).erase_overlapping(name.value, end, [this](const DeviceBlock& old) { drop(old); });
}

void DeviceBlocks::add(BlockName name, DeviceBlock block) {
  if (freed_ > std::max(kRememberedFrees, (tables_[0].size() + tables_[1].size()) / 2)) {
    for (auto& table : tables_) table.erase_if([](const DeviceBlock& each) { return each.references == 0; });
    freed_ = 0;
  }
  forget(name, block.size);
  block.start = name.value;
  if (block.is_counted()) block.born = ages_.birth(calls_[block.stack], static_cast<std::uint32_t>(block.stack));

  block.end = name.value + (name.is_handle ? 1 : block.size);
  if (block.device != kNoDevice && block.tenure == Tenure::owned && pages() != nullptr) {
    const auto device = static_cast<std::uint32_t>(block.device);
    block.share = shares_.index_of(file_, block.stack, device, {static_cast<std::uint32_t>(block.stack), device, 0, 0});
  }
  if (!table_of(name).insert(block)) return file_.header().count(layout::Loss::no_room_for_block);
  if (block.tenure == Tenure::mapping) retain(block.owner);
  account(block, 1);
}

void DeviceBlocks::release(BlockName name) {
  DeviceBlock* block = find(name);
  if (block == nullptr || block->start != name.value || block->references == 0) return;
  // What was on the host may be handed out again by any allocator.
  if (!name.is_handle && (block->tenure != Tenure::owned || calls_[block->stack].kind == MemoryKind::pinned))
    return forget(name, 1);
  if (--block->references != 0) return;
  account(*block, -1);
  ++freed_;
}

void DeviceBlocks::retain(std::uintptr_t handle) {
  if (DeviceBlock* block = find({handle, true}); block != nullptr && block->references != 0) ++block->references;
}

void DeviceBlocks::release_all_of(std::uintptr_t owner) {
  for (auto& table : tables_) {
    table.erase_if([&](const DeviceBlock& block) {
      const bool goes = block.owner == owner && block.tenure != Tenure::mapping;
      if (goes) drop(block);
      return goes;
    });
  }
}

void DeviceBlocks::close() {
  for (auto& table : tables_) table.clear();
  shares_.close();
  if (pages_ != nullptr) kernel::unmap(std::exchange(pages_, nullptr), sizeof *pages_);
}

}  // namespace memtrace::runtime
