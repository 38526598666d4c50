// Joins text without printf, whose pages would add 4% to the start of a short command.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

namespace memtrace::runtime {

// Ends it with a null. False if it was cut.
inline bool join_text(std::span<char> into, std::initializer_list<std::string_view> parts) {
  std::size_t length = 0;
  for (const std::string_view part : parts) {
    const std::size_t used = std::min(length, into.size() - 1);
    *std::copy_n(part.begin(), std::min(part.size(), into.size() - 1 - used), &into[used]) = '\0';
    length += part.size();
  }
  return length < into.size();
}

class Digits {
 public:
  // With leading zeros, up to 20.
  explicit Digits(std::uint64_t number, std::size_t width = 1) {
    while (number != 0 || digits_.size() - first_ < width) {
      digits_[--first_] = static_cast<char>('0' + number % 10);
      number /= 10;
    }
  }
  [[nodiscard]] std::string_view text() const { return {&digits_[first_], digits_.size() - first_}; }

 private:
  std::array<char, 20> digits_{};
  std::size_t first_ = digits_.size();
};

}  // namespace memtrace::runtime
