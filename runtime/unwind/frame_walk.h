// Steps from frame to frame by their rules. It reads no word before it knows that the page can be read,
// since a table may be wrong, and a stack may end without saying so.
#pragma once

#include <array>
#include <cerrno>
#include <utility>

#include "runtime/ledger/kernel.h"
#include "runtime/machine/machine.h"
#include "runtime/unwind/frame_rule.h"

namespace memtrace::runtime::unwind {

// Pages that earlier walks found readable.
using StackPages = std::array<std::uintptr_t, 64>;

// Whether the word at `place` can be read. The kernel reads the set before it refuses the unknown `how`.
inline bool can_read(std::uintptr_t place) {
  return place >= 4096 && syscall(SYS_rt_sigprocmask, -1, place, nullptr, 8) == -1 && errno == EINVAL;
}

class FrameWalk {
 public:
  // `start` must outlast the walk.
  FrameWalk(const machine::Registers& start, StackPages& readable)
      : readable_(readable),
        address_(start.instruction),
        stack_(start.stack),
        frame_at_(reinterpret_cast<std::uintptr_t>(&start.frame)),
        base_at_(reinterpret_cast<std::uintptr_t>(&start.base)) {}

  // Just after the first byte of the instruction that the present frame is at, as a return address is.
  [[nodiscard]] std::uintptr_t address() const { return address_; }

  // Moves to the caller, unless there is none. `seen` is told of each word that is read, with its place.
  template <typename Seen>
  [[gnu::always_inline]] bool step(const FrameRule& rule, Seen& seen) {
    if (rule.kind != FrameRule::Kind::plain) [[unlikely]]
      return rule.kind != FrameRule::Kind::outermost && step_with_care(rule, seen);
    if (rule.top.from == From::frame) stack_ = load(frame_at_, seen);
    stack_ += rule.top.offset;
    frame_at_ = rule.frame.from == From::top ? stack_ + rule.frame.offset : frame_at_;
    base_at_ = rule.base.from == From::top ? stack_ + rule.base.offset : base_at_;
    return return_through(stack_ + rule.return_address.offset, seen);
  }

 private:
  static constexpr int kPageBits = 12;
  static constexpr std::uintptr_t kLargestGuessedFrame = 1 << 20;

  // 0 if it cannot be read, which leads to no page that can.
  template <typename Seen>
  [[gnu::always_inline]] std::uintptr_t load(std::uintptr_t place, Seen& seen) {
    // A place that is not aligned matches no entry.
    const std::uintptr_t page = (place & ~std::uintptr_t{(1 << kPageBits) - sizeof place}) | sizeof place;
    std::uintptr_t& known = readable_[(place >> kPageBits) % readable_.size()];
    if (known != page) [[unlikely]] {
      if (place % sizeof place != 0 || !can_read(place)) return 0;
      known = page;
    }
    const auto* word = reinterpret_cast<const std::uintptr_t*>(place);
    seen(word);
    return *word;
  }

  template <typename Seen>
  [[gnu::always_inline]] bool return_through(std::uintptr_t place, Seen& seen) {
    address_ = machine::without_signature(load(place, seen));
    return address_ >> kPageBits != 0;
  }

  template <typename Seen>
  [[gnu::always_inline]] std::uintptr_t locate(const Place& place, std::uintptr_t top, Seen& seen) {
    std::uintptr_t from = place.from == From::top ? top : place.from == From::stack ? stack_ : 0;
    if (place.from == From::frame || place.from == From::base)
      from = load(place.from == From::frame ? frame_at_ : base_at_, seen);
    return from == 0 ? 0 : ((from + place.before) >> place.align_bits << place.align_bits) + place.offset;
  }

  template <typename Seen>
  [[gnu::always_inline]] bool step_with_care(const FrameRule& rule, Seen& seen) {
    std::uintptr_t top = locate(rule.top, 0, seen);
    if (rule.loads_top) top = load(top, seen) + rule.after_load;
    if (rule.kind == FrameRule::Kind::guessed) {
      if (top - stack_ - 1 > kLargestGuessedFrame) return false;
      readable_ = {};  // a guess may lead to what was a stack once
    }
    const std::uintptr_t return_at = rule.return_address.from == From::unchanged
                                         ? std::exchange(link_at_, 0)
                                         : locate(rule.return_address, top, seen);
    if (machine::kHasLinkRegister && rule.kind == FrameRule::Kind::signal)
      link_at_ = stack_ + machine::kSignalReturn.link;
    const std::uintptr_t frame_at = rule.frame.from == From::unchanged ? frame_at_ : locate(rule.frame, top, seen);
    if (rule.base.from != From::unchanged) base_at_ = locate(rule.base, top, seen);
    frame_at_ = frame_at;
    stack_ = top;
    if (!return_through(return_at, seen)) return false;
    if (rule.kind == FrameRule::Kind::signal) ++address_;
    return true;
  }

  StackPages& readable_;
  std::uintptr_t address_;
  std::uintptr_t stack_;
  std::uintptr_t frame_at_;  // where the two registers' values lie. They are read only if a rule needs them
  std::uintptr_t base_at_;
  std::uintptr_t link_at_ = 0;  // of a function that a signal interrupted before it had saved its return address
};

}  // namespace memtrace::runtime::unwind
