// What the rows of tables are made of. A row lists its columns once, as `column(name, value, traits...)`, and the
// stream, the job file, `merge` and the summing of processes all follow that list. The traits come in any order.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "share/lib/profile/call_tree.h"
#include "share/lib/profile/time.h"

namespace memtrace {

using Bytes = std::int64_t;

// A time's unit comes from its type.
struct Unit {
  const char* name = "";
};
inline constexpr Unit kBytes{"bytes"};
inline constexpr Unit kBytesSquared{"bytes^2"};

// The format version that first had a column. In an older file it keeps the value of a new row, so give it a type
// that can be unknown.
struct Since {
  std::int64_t version = 1;
};

// What becomes of a column when processes are summed.
enum class Sum : std::uint8_t {
  first,
  key,  // rows are one if all these are equal
  add,
  least,
  most,
  if_equal,  // and otherwise unknown
  zero,
  rank,  // of a table that keeps its `greatest` rows
};

// What becomes of a process's table then. Each has one, as its `kSumming`.
struct Summing {
  enum Way : std::uint8_t {
    by_columns,  // each of which has a Sum
    greatest,    // as many rows as the limit allows
    of_largest,  // the rows of the process with the largest RSS
    of_latest,   // those of the last process that has any
    dropped,     // it describes memory that is gone
  };
  Way way;
  std::size_t limit = 0;
};

// Whether a moment has a value now. One that has none stays at 0 on any clock.
struct IsSet {
  bool value = true;
};

// The column's trait of this type, or else `found`.
template <typename Trait>
constexpr Trait trait_among(Trait found, const auto&... traits) {
  [[maybe_unused]] const auto take = [&]<typename Each>(const Each& each) {
    if constexpr (std::is_same_v<Each, Trait>) found = each;
  };
  (take(traits), ...);
  return found;
}

// An enumeration that has `names_of`. Its first name is empty if it can be unknown.
template <typename Value>
concept Named = std::is_enum_v<Value> && requires(Value value) {
  names_of(value);
};

constexpr const char* name_of(Named auto value) { return names_of(value)[static_cast<std::size_t>(value)]; }

// These two throw std::out_of_range for what is none of its values.
template <Named Enum>
Enum enum_from(std::uint64_t number) {
  if (number >= names_of(Enum()).size()) throw std::out_of_range("unknown enumerator");
  return static_cast<Enum>(number);
}

template <Named Enum>
Enum enum_named(std::string_view name) {
  const auto& names = names_of(Enum());
  return enum_from<Enum>(std::ranges::find(names, name) - names.begin());
}

// Whose use of what a figure is.
struct UsageKey {
  FrameId stack = kRootFrame;
  MemoryKind kind = MemoryKind::heap;
  auto operator<=>(const UsageKey&) const = default;
};

constexpr UsageKey key_of(const auto& row) { return {row.stack, row.kind}; }

// Moves a row to another tree and clock. Throws std::out_of_range for a stack that an import does not have.
template <typename Row, typename ImportOrExport>
void translate(Row& row, ImportOrExport& frames, double by_s) {
  row.columns([&]<typename Value>(const char*, Value& value, auto... traits) {
    if (!trait_among(IsSet(), traits...).value) return;
    if constexpr (std::is_same_v<Value, FrameId>) value = frames.frame(value);
    if constexpr (std::is_same_v<Value, Moment>) value += by_s;
    if constexpr (std::is_same_v<Value, std::optional<Moment>>) {
      if (value) *value += by_s;
    }
  });
}

}  // namespace memtrace
