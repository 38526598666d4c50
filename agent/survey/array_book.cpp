#include "agent/survey/array_book.h"

namespace memtrace::agent {
namespace {

// A static variable is a stack of its own.
auto origin_of(const LargeArray& row) {
  return std::tuple(key_of(row), row.path, row.is_static() ? row.name : std::string());
}

auto bytes_by_origin(const std::vector<PlacedArray>& arrays) {
  std::map<decltype(origin_of({})), Bytes> bytes;
  for (const PlacedArray& array : arrays) bytes[origin_of(array.row)] += array.row.size;
  return bytes;
}

void sort_arrays(std::vector<PlacedArray>& arrays) {
  std::ranges::sort(arrays, std::greater(), [](const PlacedArray& array) {
    return std::tie(array.row.size, array.row.name, array.row.stack, array.blocks);
  });
}

}  // namespace

std::vector<PlacedArray> arrays_of(std::span<const PlacedBlock> blocks, const std::vector<std::string>& names,
                                   const std::vector<Variables::Large>& statics) {
  std::vector<PlacedArray> arrays;
  std::map<std::tuple<UsageKey, std::string_view, std::uint64_t>, std::size_t> indexes;
  for (std::size_t number = 0; number < blocks.size(); ++number) {
    const PlacedBlock& block = blocks[number];
    const auto [index, is_new] =
        indexes.try_emplace({key_of(block), names[number], block.end - block.start}, arrays.size());
    if (is_new) arrays.push_back({{.stack = block.stack, .kind = block.kind, .name = names[number]}, {}});
    arrays[index->second].blocks.push_back({block.start, block.end});
  }
  for (const auto& [extent, name, module] : statics) arrays.push_back({{.name = name, .path = module}, {extent}});
  for (PlacedArray& array : arrays) {
    array.row.blocks = std::ssize(array.blocks);
    array.row.size = static_cast<Bytes>(array.blocks.size() * array.blocks.front().size());
  }
  sort_arrays(arrays);
  return arrays;
}

void ArrayBook::update(std::vector<PlacedArray> found, std::size_t most) {
  for (PlacedArray& array : found) {
    const PlacedArray* before = find(array);
    if (before == nullptr) continue;
    array.is_steady = true;
    array.is_on_board |= before->is_on_board;
    array.hashed_s = before->hashed_s;
    array.row.whole_hash = before->row.whole_hash;
  }
  auto old_bytes = bytes_by_origin(arrays_);
  auto new_bytes = bytes_by_origin(found);
  const auto is_replaced = [&](const PlacedArray& array) {
    const auto origin = origin_of(array.row);
    return new_bytes[origin] >= old_bytes[origin];
  };
  std::erase_if(arrays_, is_replaced);
  for (PlacedArray& array : arrays_) array.is_live = false;
  for (PlacedArray& array : found) {
    if (is_replaced(array)) arrays_.push_back(std::move(array));
  }
  sort_arrays(arrays_);
  arrays_.resize(std::min(arrays_.size(), most));
}

PlacedArray* ArrayBook::next_to_hash(double age_s, bool with_zeros) {
  // A change that the sample misses is found by reading it again, much later.
  constexpr double kAgesBetweenReadings = 4;
  for (const double latest_s : {0.0, age_s / kAgesBetweenReadings}) {
    const auto found = std::find_if(arrays_.rbegin(), arrays_.rend(), [=](const PlacedArray& array) {
      return array.is_live && array.is_steady && array.is_on_board && array.hashed_s <= latest_s &&
             (with_zeros || array.row.sample_hash != 0);
    });
    if (found != arrays_.rend()) return &*found;
  }
  return nullptr;
}

PlacedArray* ArrayBook::find(const PlacedArray& earlier) {
  const auto found = std::ranges::find_if(arrays_, [&](const PlacedArray& array) {
    return array.is_live && array.row.sample_hash && array.row.sample_hash == earlier.row.sample_hash &&
           array.row.stack == earlier.row.stack && array.blocks == earlier.blocks;
  });
  return found == arrays_.end() ? nullptr : &*found;
}

std::vector<LargeArray> ArrayBook::rows() const {
  std::vector<LargeArray> all(arrays_.size());
  std::ranges::transform(arrays_, all.begin(), &PlacedArray::row);
  return all;
}

}  // namespace memtrace::agent
