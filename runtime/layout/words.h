// A list of names in a table's row, written as one string with spaces between them.
#pragma once

#include <algorithm>
#include <string_view>

namespace memtrace::layout {

class Words {
 public:
  constexpr Words() = default;
  constexpr Words(const char* text) : rest_(text) {}  // NOLINT(google-explicit-constructor)

  // It is its own iterator.
  [[nodiscard]] constexpr Words begin() const { return *this; }
  [[nodiscard]] constexpr Words end() const { return {}; }
  constexpr bool operator==(const Words& other) const { return rest_.size() == other.rest_.size(); }
  constexpr std::string_view operator*() const { return {rest_.data(), std::min(rest_.find(' '), rest_.size())}; }
  constexpr void operator++() { rest_.remove_prefix(std::min((**this).size() + 1, rest_.size())); }

  [[nodiscard]] constexpr bool empty() const { return rest_.empty(); }

  template <typename Test>
  [[nodiscard]] constexpr bool any(Test test) const {
    for (Words rest = *this; !rest.empty(); ++rest) {
      if (test(*rest)) return true;
    }
    return false;
  }

  [[nodiscard]] constexpr bool contains(std::string_view name) const {
    return any([name](std::string_view word) { return word == name; });
  }
  [[nodiscard]] constexpr bool has_start_of(std::string_view name) const {
    return any([name](std::string_view word) { return name.starts_with(word); });
  }

 private:
  std::string_view rest_;
};

}  // namespace memtrace::layout
