// How to get from a function, at one of its instructions, to its caller.
#pragma once

#include <cstdint>

#include "runtime/machine/machine.h"

namespace memtrace::runtime::unwind {

// `top` is DWARF's canonical frame address: the caller's stack pointer. `frame` and `base` are the two saved registers
// by which compilers find a frame of varying size. No other register is followed.
enum class From : std::uint8_t { unchanged, top, stack, frame, base, unknown };

// An address: ((from + before) rounded down to 2^align_bits) + offset.
struct Place {
  From from = From::unchanged;
  std::uint8_t align_bits = 0;
  std::int16_t before = 0;
  std::int32_t offset = 0;
  bool operator==(const Place&) const = default;
};

struct FrameRule {
  enum class Kind : std::uint8_t {
    plain,  // `top` is an offset from the stack or frame register, and the other places are offsets from `top`
    intricate,
    signal,     // the caller was interrupted, so its address is not a return address
    guessed,    // the code has no table, and may keep a frame pointer
    outermost,  // or the table asks for more than is followed here
  };

  Place top;
  Place return_address;  // where these three are saved
  Place frame;
  Place base;
  std::int16_t after_load = 0;  // with `loads_top`, the top is the word at its place, plus this
  bool loads_top = false;
  Kind kind = Kind::outermost;
  bool operator==(const FrameRule&) const = default;
};

inline constexpr FrameRule kGuessedRule{.top = {.from = From::frame, .offset = 16},
                                        .return_address = {.from = From::top, .offset = -8},
                                        .frame = {.from = From::top, .offset = -16},
                                        .base = {.from = From::unknown},
                                        .kind = FrameRule::Kind::guessed};

inline constexpr FrameRule kSignalReturnRule{
    .top = {.from = From::stack, .offset = machine::kSignalReturn.stack},
    .return_address = {.from = From::stack, .offset = machine::kSignalReturn.instruction},
    .frame = {.from = From::stack, .offset = machine::kSignalReturn.frame},
    .base = {.from = From::stack, .offset = machine::kSignalReturn.base},
    .loads_top = true,
    .kind = FrameRule::Kind::signal};

}  // namespace memtrace::runtime::unwind
