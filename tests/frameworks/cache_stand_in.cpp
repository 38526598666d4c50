// A caching allocator that behaves and reports as PyTorch's does, over the stand-in for HIP. It runs on the real libc10
// too. Segments are 1 GiB or the size of one larger block, and are never given back.
#include <hip/hip_runtime_api.h>

#include <algorithm>
#include <map>
#include <vector>

#include "c10_stand_in.h"

namespace {

constexpr std::size_t kSegment = 1 << 30;
constexpr c10::Device kDevice{1, 0};

std::vector<std::pair<char*, char*>> segments;
std::map<char*, std::size_t> blocks;
std::size_t allocated;
std::size_t reserved;

char* first_fit(std::size_t size) {
  for (auto [place, end] : segments) {
    for (auto next = blocks.lower_bound(place); place + size <= end; ++next) {
      if (next == blocks.end() || next->first >= place + size) return place;
      place = next->first + next->second;
    }
  }
  return nullptr;
}

}  // namespace

// Null if the driver refuses, or the cache would pass `limit`.
extern "C" void* new_tensor(std::size_t size, std::size_t limit) {
  char* block = first_fit(size);
  if (const std::size_t segment = std::max(size, kSegment); block == nullptr) {
    if (reserved + segment > limit || hipMalloc(reinterpret_cast<void**>(&block), segment) != hipSuccess) {
      c10::reportOutOfMemoryToProfiler(static_cast<std::int64_t>(size), allocated, reserved, kDevice);
      return nullptr;
    }
    segments.emplace_back(block, block + segment);
    reserved += segment;
  }
  allocated += blocks[block] = size;
  c10::reportMemoryUsageToProfiler(block, static_cast<std::int64_t>(size), allocated, reserved, kDevice);
  return block;
}

extern "C" void delete_tensor(char* block) {
  const std::size_t size = blocks.extract(block).mapped();
  allocated -= size;
  c10::reportMemoryUsageToProfiler(block, -static_cast<std::int64_t>(size), allocated, reserved, kDevice);
}
