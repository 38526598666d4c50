// A part of a card shares the card's bus address, so it goes by its UUID. The runtime and a monitor must write that
// alike.
#pragma once

#include <array>
#include <cstdint>

namespace memtrace::layout {

using Uuid = std::array<std::uint8_t, 16>;

// Ends in a zero.
constexpr std::array<char, 37> text_of(const Uuid& uuid) {
  std::array<char, 37> text{};
  std::size_t length = 0;
  for (const std::uint8_t byte : uuid) {
    if (length == 8 || length == 13 || length == 18 || length == 23) text[length++] = '-';
    for (const int digit : {byte >> 4, byte & 15}) text[length++] = "0123456789abcdef"[digit];
  }
  return text;
}

}  // namespace memtrace::layout
