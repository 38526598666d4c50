// The ids of a profile. Each is a type of its own, so that one cannot stand for another, or for a count.
#pragma once

#include <cstdint>
#include <type_traits>
#include <vector>

namespace memtrace {

enum class LocationId : std::uint32_t {};
// A stack is named by its innermost frame.
enum class FrameId : std::uint32_t {};
// Unique within a rank.
enum class ProcessId : std::uint32_t {};

constexpr FrameId kRootFrame{0};

template <typename Value>
concept Id = std::is_same_v<Value, LocationId> || std::is_same_v<Value, FrameId> || std::is_same_v<Value, ProcessId>;

constexpr std::uint32_t index_of(Id auto id) { return static_cast<std::uint32_t>(id); }

template <Id Value>
constexpr Value& operator++(Value& id) {
  return id = Value{index_of(id) + 1};
}

// A vector that only ids of one type can index.
template <Id Key, typename Item>
struct ById : std::vector<Item> {
  using std::vector<Item>::vector;

  Item& operator[](Key id) { return this->data()[index_of(id)]; }
  const Item& operator[](Key id) const { return this->data()[index_of(id)]; }
  [[nodiscard]] const Item& at(Key id) const { return std::vector<Item>::at(index_of(id)); }
  // The id that the next item will have.
  [[nodiscard]] Key end_id() const { return static_cast<Key>(this->size()); }
};

}  // namespace memtrace
