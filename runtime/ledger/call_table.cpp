#include "runtime/ledger/call_table.h"

#include <cstdio>
#include <cstring>

#include "runtime/layout/module_id.h"
#include "runtime/ledger/join_text.h"
#include "runtime/ledger/loaded_id.h"

namespace memtrace::runtime {
namespace {

constexpr std::size_t kUsualStacks = 1 << 15;
constexpr std::size_t kUsualFrames = 1 << 17;
constexpr std::size_t kUsualModules = 1 << 12;

// It ends where a chunk does.
template <typename Record>
std::size_t room_for(std::size_t usual) {
  const std::size_t room =
      std::bit_floor(usual * allowance::whole() / allowance::kUsual) - layout::Chunks<Record>::kFirst;
  return std::min<std::size_t>(room, layout::kMostRecords<Record>);
}

// One more stack may bring many records.
template <typename Record>
double fullness_of(std::size_t count, std::size_t usual) {
  return static_cast<double>(count) / (static_cast<double>(room_for<Record>(usual)) * 0.96);
}

template <typename T>
std::uint64_t key_of(const T& value) {
  return XXH3_64bits(&value, sizeof value) | 1;
}

void describe_loaded(const LoadedModule& loaded, layout::Module& module) {
  module.id = id_of(loaded);
  char* path = module.path.data();
  const std::size_t room = module.path.size() - 1;
  if (loaded.name[0] == '\0') {
    if (readlink("/proc/self/exe", path, room) < 0) path[0] = '\0';
    return;
  }
  const bool relative = loaded.name[0] != '/' && std::strchr(loaded.name, '/') != nullptr;
  const std::size_t used = relative && syscall(SYS_getcwd, path, room) > 0 ? std::strlen(path) : 0;
  std::snprintf(path + used, module.path.size() - used, "%s%s", used == 0 ? "" : "/", loaded.name);
}

// For a module that is no file.
void identify_by_names(layout::Module& module) {
  const std::uint64_t hash = key_of(module);
  module.id.size = sizeof hash;
  std::memcpy(module.id.bytes.data(), &hash, sizeof hash);
}

layout::Module describe(const Name& name) {
  layout::Module module{};
  join_text(module.path, {layout::kNamePaths[static_cast<std::size_t>(name.kind)]});
  join_text(module.function, {name.text[0] == '\0' ? "?" : name.text.data()});
  identify_by_names(module);
  return module;
}

layout::Module describe(const Call& call) {
  layout::Module module{};
  if (call.script == nullptr) {
    describe_loaded(call.module, module);
    return module;
  }
  call.describe(*call.script, module);
  identify_by_names(module);
  return module;
}

}  // namespace

std::uint64_t RawStack::key(MemoryKind kind) const {
  std::uint64_t hash = XXH3_64bits(addresses.data(), addresses.size_bytes());
  if (!script.empty()) hash += XXH3_64bits(script.data(), script.size_bytes());
  if (region != nullptr) hash += region->key;
  if (label != nullptr) hash += label->key;
  return (hash + index_of(kind) * 4 + (cut ? 2 : 0)) | 1;
}

RawStack RawStack::innermost(std::size_t frames) const {
  const std::size_t native = std::min(frames, addresses.size());
  const std::size_t python = std::min(script_frames_of(frames), script.size());
  return {addresses.first(native), cut || native < addresses.size() || python < script.size(), script.first(python),
          nullptr, label};
}

// With their indexes, the three take 14 MiB of the usual allowance when all are full.
double CallTable::fullness() const {
  return std::max({fullness_of<layout::Stack>(stacks_.size(), kUsualStacks),
                   fullness_of<layout::Frame>(frames_.size(), kUsualFrames),
                   fullness_of<layout::Module>(modules_.size(), kUsualModules)});
}

std::uint32_t CallTable::room_for_names() {
  return (room_for<layout::Module>(kUsualModules) + layout::Chunks<layout::Module>::kFirst) / 4;
}

template <typename Append>
std::int32_t CallTable::intern(FlatTable<Entry>& table, std::uint64_t key, Append append) {
  if (const Entry* known = table.find(key)) return known->index;
  const std::int32_t index = append();
  Entry* place = index < 0 ? nullptr : table.place_for(key);
  if (place == nullptr) return -1;
  table.fill(*place, {key, index});
  return index;
}

bool CallTable::start(LedgerFile& file) {
  if (frames_.size() == 0 && frames_.hand_over(file, {.parent = 0, .module = layout::kNoModule, .address = 0}) < 0)
    return false;
  for (std::size_t kind = stacks_.size(); kind < kMemoryKinds; ++kind) {
    if (stack_index(file, 0, static_cast<MemoryKind>(kind)) < 0) return false;
  }
  return true;
}

std::int32_t CallTable::module_index(LedgerFile& file, const Call& call) {
  const LoadedModule& module = call.module;
  const std::uint64_t key = call.script != nullptr
                                ? call.script->identity
                                : XXH3_64bits_withSeed(module.name, std::strlen(module.name), module.bias);
  return intern(by_address_, key | 1, [&] {
    const layout::Module record = describe(call);
    return intern(by_content_, key_of(record), [&] { return modules_.hand_over(file, record); });
  });
}

std::int32_t CallTable::frame_index(LedgerFile& file, const layout::Frame& frame) {
  return intern(by_content_, key_of(frame), [&] { return frames_.hand_over(file, frame); });
}

std::int32_t CallTable::stack_index(LedgerFile& file, std::uint32_t frame, MemoryKind kind) {
  return intern(by_content_, key_of(std::uint64_t{frame} << 8 | index_of(kind)), [&] {
    layout::Stack stack{};
    stack.frame = frame;
    stack.kind = kind;
    return stacks_.append(file, stack);
  });
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as regions nest
std::int32_t CallTable::name_frame(LedgerFile& file, std::int32_t outer, const Name* name) {
  if (name == nullptr) return outer;
  const std::int32_t parent = name_frame(file, outer, name->parent);
  const std::int32_t module = intern(by_address_, key_of(name->key), [&] {
    const layout::Module record = describe(*name);
    return intern(by_content_, key_of(record), [&] { return modules_.hand_over(file, record); });
  });
  return parent < 0 || module < 0 ? -1 : frame_index(file, {static_cast<std::uint32_t>(parent), module, 0});
}

std::int32_t CallTable::innermost_frame(LedgerFile& file, const RawStack& stack, std::span<const Call> calls) {
  std::int32_t frame = name_frame(file, name_frame(file, 0, stack.region), stack.label);
  if (stack.cut && frame >= 0) frame = frame_index(file, {static_cast<std::uint32_t>(frame), layout::kCutHere, 0});
  const void* last_code = nullptr;
  std::int32_t module = layout::kNoModule;
  for (std::size_t i = calls.size(); i-- > 0 && frame >= 0;) {
    const Call& call = calls[i];
    const void* code = call.script != nullptr ? call.script->code : call.module.name;
    if (code != last_code) {
      last_code = code;
      module = code == nullptr ? layout::kNoModule : module_index(file, call);
      if (code != nullptr && module < 0) return -1;
    }
    frame = frame_index(file, {static_cast<std::uint32_t>(frame), module, call.address - call.module.bias});
  }
  return frame;
}

void CallTable::close() {
  by_address_.clear();
  by_content_.clear();
  stacks_.close();
  frames_.close();
  modules_.close();
}

StackId CallTable::add(LedgerFile& file, const RawStack& stack, MemoryKind kind, std::span<const Call> calls) {
  // Code that Python compiles again and again has ever new addresses.
  if (by_address_.size() > 2 * room_for<layout::Stack>(kUsualStacks)) forget_addresses();
  const std::int32_t index = intern(by_address_, stack.key(kind), [&] {
    const std::int32_t frame = innermost_frame(file, stack, calls);
    return frame < 0 ? -1 : stack_index(file, frame, kind);
  });
  if (index >= 0) return StackId(index);
  file.header().count(layout::Loss::no_stack);
  return StackId(index_of(kind));
}

}  // namespace memtrace::runtime
