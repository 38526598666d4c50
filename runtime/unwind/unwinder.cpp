#include "runtime/unwind/unwinder.h"

#include <algorithm>
#include <cstring>

#include "runtime/bind/loaded_modules.h"
#include "runtime/unwind/eh_frame.h"
#include "runtime/unwind/rule_cache.h"

namespace memtrace::runtime::unwind {
namespace {

// Further side stacks do without, so that memory does not grow with the threads.
constexpr std::uint32_t kMostMemos = 4;

bool is_signal_return(std::uintptr_t address) {
  constexpr std::uint64_t kCode = machine::kSignalReturn.code;
  return kCode != 0 && can_read(address) && std::memcmp(reinterpret_cast<void*>(address), &kCode, sizeof kCode) == 0;
}

}  // namespace

struct Unwinder::Shared {
  PageCopies copies;
  RuleCache rules;
};

bool Unwinder::load() {
  if (shared_ != nullptr) return true;
  void* pages = kernel::map(sizeof(Shared), MAP_PRIVATE | MAP_ANONYMOUS);
  if (pages == nullptr) return false;
  syscall(SYS_madvise, pages, sizeof(Shared), MADV_DONTDUMP);  // which also tells the agent that they are ours
  shared_ = static_cast<Shared*>(pages);
  return true;
}

std::size_t Unwinder::bytes() const {
  static_assert(sizeof(Shared) + kMostMemos * sizeof(StackMemo) <= 6 << 20);
  const Shared* shared = shared_;
  if (shared == nullptr) return 0;
  const std::size_t learnt =
      std::min(kernel::whole_pages(sizeof(StackMemo::Entry)) * lessons_, memos_ * sizeof(StackMemo));
  return shared->copies.bytes() + shared->rules.bytes() + learnt;
}

[[gnu::noinline]] FrameRule Unwinder::find_rule(std::uintptr_t address, std::uint32_t era) const {
  if (is_signal_return(address + 1)) return kSignalReturnRule;
  const LoadedModule module = module_at(address);
  if (module.name == nullptr) return kGuessedRule;  // not kept, as a module may come here without an unload
  const FrameRule rule = read_rule(module, address, shared_.load()->copies, era);
  shared_.load()->rules.store(address, era, rule);
  return rule;
}

template <typename Seen, typename Found>
[[gnu::always_inline]] inline void Unwinder::walk(UnwindCache& cache, const machine::Registers& start, Seen seen,
                                                  Found found) const {
  const Shared* shared = shared_;
  if (shared == nullptr) return;
  const std::uint32_t era = era_;
  if (std::exchange(cache.era, era) != era && cache.memo != nullptr) cache.memo->clear();
  FrameRule fresh;
  for (FrameWalk frames(start, cache.readable);;) {
    const FrameRule* rule = shared->rules.find(frames.address() - 1, era);
    if (rule == nullptr) [[unlikely]]
      rule = &(fresh = find_rule(frames.address() - 1, era));
    if (!frames.step(*rule, seen)) return;
    if (!found(reinterpret_cast<void*>(frames.address()), *rule)) return;
  }
}

[[gnu::noinline]] std::size_t Unwinder::walk(UnwindCache& cache, const machine::Registers& start,
                                             Buffer& buffer) const {
  std::size_t depth = 0;
  walk(
      cache, start, [](const std::uintptr_t*) {},
      [&](void* address, const FrameRule&) {
        buffer[depth++] = address;
        return depth < buffer.size();
      });
  return depth;
}

[[gnu::noinline]] bool Unwinder::learn(UnwindCache& cache, const RawStack& stack, const void* frame,
                                       StackMemo::Entry& entry) const {
  const auto* const first_return = static_cast<const std::uintptr_t*>(frame) + 1;
  const machine::Registers start = machine::present_registers();
  bool is_sound = true;
  std::size_t words = 0;
  std::size_t steps = 0;
  entry.depth = entry.word_count = 0;
  const auto seen = [&](const std::uintptr_t* place) {
    if (words == 0 && place != first_return) return;
    is_sound = is_sound && words < entry.words.size();
    if (is_sound) entry.words[words++] = {place, *place};
  };
  walk(cache, start, seen, [&](void* address, const FrameRule& rule) {
    const bool is_next = entry.depth < stack.addresses.size() && stack.addresses[entry.depth] == address;
    is_sound = is_sound && rule.kind != FrameRule::Kind::guessed && (is_next ? words > 0 : entry.depth == 0);
    if (is_next) entry.addresses[entry.depth++] = address;
    entry.word_count = words;  // a step that finds no caller may have read anywhere
    if (stack.cut && entry.depth == stack.addresses.size()) return false;
    return is_sound && ++steps < std::tuple_size_v<Buffer>;
  });
  // A word beyond these bounds is on our own stack, or on one that may be gone by the next time.
  const auto kept = std::span(entry.words).first(entry.word_count);
  return is_sound && entry.depth == stack.addresses.size() && std::ranges::all_of(kept, [&](const auto& word) {
           return word.place >= frame && word.place <= kept.back().place;
         });
}

void Unwinder::count_miss(UnwindCache& cache, const RawStack& stack, const void* frame) {
  if (cache.memo == nullptr && ++cache.walks % StackMemo::kMissesPerLesson == 0 && memos_ < kMostMemos &&
      memos_++ < kMostMemos)
    cache.memo = static_cast<StackMemo*>(kernel::map_unforked(sizeof(StackMemo), MAP_PRIVATE | MAP_ANONYMOUS));
  if (cache.memo == nullptr) return;
  cache.memo->count_miss(frame, stack.addresses[0], [&](StackMemo::Entry& entry) {
    ++lessons_;
    return learn(cache, stack, frame, entry);
  });
}

}  // namespace memtrace::runtime::unwind
