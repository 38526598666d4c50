#include "agent/survey/variables.h"

#include <fmt/core.h>

#include <array>

#include "agent/account/area_roles.h"
#include "runtime/layout/libraries.h"

namespace memtrace::agent {
namespace {

// A program that aligns a block itself keeps a pointer to a little way into it.
constexpr std::uint64_t kLongestAlignment = 128;
// Of a module, which may be stripped and have gigabytes of static arrays.
constexpr std::uint64_t kMostBytesSearched = 8 << 20;
constexpr std::size_t kMostPointers = 512;

// Their variables point to blocks that are not theirs.
bool is_allocator(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return layout::kLibc.has_start_of(name) || layout::kLoader.has_start_of(name) ||
         layout::kAllocatorLibraries.has_start_of(name);
}

const PlacedBlock* block_at(std::span<const PlacedBlock> blocks, std::uint64_t pointer) {
  if (blocks.empty() || pointer < blocks.front().start || pointer >= blocks.back().end) return nullptr;
  const auto block = std::ranges::upper_bound(blocks, pointer, {}, &PlacedBlock::start) - 1;
  return pointer - block->start <= kLongestAlignment ? &*block : nullptr;
}

}  // namespace

void Variables::find_modules(const proc::ProcessProbe& process, std::int64_t pid) {
  root_ = fmt::format("/proc/{}/root", pid);
  modules_.clear();
  large_.clear();
  const std::vector<proc::Area> areas = proc::parse_areas(process.read("maps"));
  const std::vector<AreaRole> roles = roles_of(areas, {});
  std::map<std::string_view, std::uint64_t> bases;
  for (std::size_t index = 0; index < areas.size(); ++index) {
    const proc::Area& area = areas[index];
    if (roles[index] != AreaRole::module || is_allocator(area.path)) continue;
    const std::uint64_t base = bases.try_emplace(area.path, area.start).first->second;
    if (area.permissions[1] != 'w') continue;
    const bool has_zeroed = has_zeroed_data(areas, roles, index + 1);
    add_module(area.path, area.inode, base, {area.start, areas[index + (has_zeroed ? 1 : 0)].end});
  }
}

void Variables::add_module(const std::string& path, std::uint64_t inode, std::uint64_t base, Extent data) {
  ModuleData& module = modules_.emplace_back(ModuleData{path, base});
  if (data.size() >= kLeastArrayBytes) {
    const StaticData& file = static_data_.of(root_, path, inode);
    // The kernel joins a mapping that lies just above it to the same area.
    data.end = std::clamp(base + file.end, data.start, data.end);
    std::vector<StaticData::Variable> variables = file.variables;
    std::ranges::sort(variables, {}, &StaticData::Variable::start);
    for (const auto& [start, end, name] : variables) {
      const Extent extent{base + start, base + end};
      if (extent.size() < kLeastArrayBytes || extent.start < data.start || extent.end > data.end) continue;
      large_.push_back({extent, name, path});
      module.small_variables.push_back({std::exchange(data.start, extent.end), extent.start});
    }
  }
  module.small_variables.push_back(data);
}

void Variables::find_pointers(const PrivatePages& pages, std::span<const PlacedBlock> blocks) {
  constexpr std::uint64_t kWord = sizeof(std::uint64_t);
  std::array<std::uint64_t, PrivatePages::kLongestRead / kWord> buffer;
  for (const ModuleData& module : modules_) {
    std::map<std::uint64_t, std::string> found;  // by offset in the module
    std::uint64_t searched = 0;
    for (const Extent extent : module.small_variables) {
      for (std::uint64_t at = (extent.start + kWord - 1) / kWord * kWord;
           at + kWord <= extent.end && searched < kMostBytesSearched; at += sizeof buffer) {
        const auto words = std::span(buffer).first(std::min<std::uint64_t>(buffer.size(), (extent.end - at) / kWord));
        const bool is_touched = pages.read(at, std::as_writable_bytes(words)) != PrivatePages::Found::nothing;
        searched += is_touched ? words.size_bytes() : words.size();  // the page map alone is quicker to read
        for (std::size_t index = 0; is_touched && index < words.size(); ++index) {
          if (block_at(blocks, words[index]) == nullptr || pointers_.contains(at + index * kWord)) continue;
          if (pointers_.size() + found.size() < kMostPointers) found.try_emplace(at + index * kWord - module.base);
        }
      }
    }
    if (!found.empty()) name_variables(root_, module.path, found);
    for (auto& [offset, name] : found) pointers_[module.base + offset] = std::move(name);
  }
}

std::vector<std::string> Variables::names_of(const PrivatePages& pages, std::span<const PlacedBlock> blocks) const {
  std::vector<std::string> names(blocks.size());
  for (const auto& [address, name] : pointers_) {
    std::uint64_t pointer = 0;
    if (!name.empty()) pages.read(address, std::as_writable_bytes(std::span(&pointer, 1)));
    const PlacedBlock* block = block_at(blocks, pointer);
    if (block == nullptr) continue;
    // Of several, every rank must choose the same.
    std::string& chosen = names[block - blocks.data()];
    if (chosen.empty() || name < chosen) chosen = name;
  }
  return names;
}

}  // namespace memtrace::agent
