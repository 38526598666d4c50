#include "agent/holders/python_heap.h"

#include <cstring>

namespace memtrace::agent::holders {
namespace {

constexpr Address kPoolBytes = 16 << 10;
constexpr Address kFramesBytes = 16 << 10;
constexpr Address kSizeStep = 16;

struct PoolHeader {
  std::uint32_t in_use;
  Address first_free;
  Address next_pool;
  Address previous_pool;
  std::uint32_t arena;
  std::uint32_t size_class;
  std::uint32_t never_used;  // these two are offsets
  std::uint32_t last;
};
constexpr Address kFirstBlock = 48;

void spell_out_integer(const Python& python, const Window& window, Address object) {
  constexpr int kDigitBits = 30;
  const Address count = window.at(object + 16);
  const Address digits = python.minor == 11 ? count : count >> 3;
  Address& word = window.at(object + 24);
  word = (word & UINT32_MAX) | (digits == 2 ? word >> 32 << kDigitBits : 0);
}

bool take_pool(const Python& python, const Window& window, Address pool, Snapshot& snapshot) {
  if (pool % kPoolBytes != 0 || window.end - pool < kPoolBytes) return false;
  PoolHeader header{};
  std::memcpy(&header, &window.at(pool), sizeof header);
  const Address size = (Address{header.size_class} + 1) * kSizeStep;
  if (size > 512 || header.last != kPoolBytes - size || header.never_used < kFirstBlock ||
      header.never_used > kPoolBytes || (header.never_used - kFirstBlock) % size != 0)
    return false;
  const Span blocks{pool + kFirstBlock, pool + header.never_used};
  std::bitset<kPoolBytes / kSizeStep> is_free;
  for (Address block = header.first_free; blocks.has(block) && !is_free[(block - pool) / kSizeStep];
       block = window.at(block))
    is_free.set((block - pool) / kSizeStep);
  for (Address block = blocks.start; header.in_use != 0 && block < blocks.end; block += size) {
    if (is_free[(block - pool) / kSizeStep]) continue;
    if (size == 32 && window.at(block + Python::kType) == python.integer) spell_out_integer(python, window, block);
    snapshot.nodes.push_back(Node::of({block, block + size}, Piece::python_block));
  }
  return true;
}

// A thread's frames lie in mappings that begin with the one before, their size, and a count of words.
bool begins_frames(const Window& window, Address page) {
  return window.at(page) % 4096 == 0 && window.at(page + kWord) == kFramesBytes &&
         window.at(page + 2 * kWord) < kFramesBytes / kWord;
}

// From 3.13 the runtime's state begins with a table of offsets, for debuggers.
Address finalizing_word(Address runtime, int minor, const RemoteMemory& memory) {
  return runtime == 0 ? 0 : runtime + (minor < 13 ? 24 : memory.get(runtime + 32));
}

bool is_an_interpreter(const LoadedFile& file) {
  return file.role == LoadedFile::Role::program && file.name.starts_with("python");
}

}  // namespace

std::optional<Python> Python::find(const Modules& modules, const RemoteMemory& memory) {
  for (const LoadedFile& file : modules.all()) {
    if (file.role != LoadedFile::Role::program && !file.name.starts_with("libpython")) continue;
    const RemoteProcess::Module& module = file.module;
    const Address version_at = module.symbol("Py_Version");
    if (version_at == 0 || module.symbol("_Py_DecRefShared") != 0) continue;  // only without the GIL
    const auto version = static_cast<int>(memory.get(version_at) >> 16);
    if (version < (3 << 8 | 11) || version > (3 << 8 | 14)) continue;
    return Python{version & 0xff,
                  module.symbol("PyType_Type"),
                  module.symbol("PyModule_Type"),
                  module.symbol("PyCode_Type"),
                  module.symbol("PyLong_Type"),
                  module.symbol("_PyWeakref_RefType"),
                  memory.get(module.symbol("PyCode_Type") + kBasicSize),
                  std::ranges::any_of(modules.all(), is_an_interpreter)
                      ? finalizing_word(module.symbol("_PyRuntime"), version & 0xff, memory)
                      : 0};
  }
  return std::nullopt;
}

Address Python::take_page(const Window& window, Address page, Snapshot& snapshot) const {
  if (take_pool(*this, window, page, snapshot)) {
    snapshot.understood.push_back({page, page + kPoolBytes});
    return page + kPoolBytes;
  }
  if (!begins_frames(window, page)) return page;
  snapshot.understood.push_back({page, page + kFramesBytes});
  snapshot.nodes.push_back(Node::of(snapshot.understood.back(), Piece::python_frames));
  return page + kFramesBytes;
}

// The type of its type is `type`, or derives from that.
Address Python::type_of(const Snapshot& snapshot, Address object) const {
  constexpr int kDeepestMetaclass = 8;
  const Address its = snapshot.pointer_at(object + kType);
  Address meta = its == 0 ? 0 : snapshot.pointer_at(its + kType);
  for (int depth = 0; depth < kDeepestMetaclass && meta != 0; ++depth, meta = snapshot.pointer_at(meta + kBase)) {
    if (meta == type) return its;
  }
  return 0;
}

bool Python::is_weak(const Snapshot& snapshot, const Pointer& pointer) const {
  constexpr Address kLowBits = 3;
  constexpr Address kReferent = 16;
  const Address other = pointer.to & ~kLowBits;
  // A list's head is not aligned as an object's header is, so either word may be the link.
  const bool is_linked_back = (snapshot.pointer_at(other + kWord) & ~kLowBits) == pointer.at ||
                              (snapshot.pointer_at(other) & ~kLowBits) == pointer.at - kWord;
  if (is_linked_back && type_of(snapshot, other + kCollectorHeader) != 0) return true;
  return pointer.at % kSizeStep == 0 && snapshot.pointer_at(pointer.at - kReferent + kType) == weak_reference;
}

Span Python::holding_part(const Snapshot& snapshot, const Node& node) const {
  const bool is_code = node.is_block() && node.size > code_bytes && snapshot.pointer_at(node.start + kType) == code;
  return {node.start, is_code ? node.start + code_bytes : node.end()};
}

std::vector<Address> Python::modules(const Snapshot& snapshot) const {
  std::vector<Address> found;
  snapshot.for_each_pointer({0, kAddressEnd}, [&](const Pointer& pointer) {
    if (pointer.to != module) return;
    const NodeId id = snapshot.node_at(pointer.at);
    const Address object = pointer.at - kType;
    if (id != kNoNode && snapshot.nodes[id].is_block() && object == snapshot.nodes[id].start + kCollectorHeader &&
        type_of(snapshot, snapshot.pointer_at(object + kModuleDict)) != 0)
      found.push_back(object);
  });
  return found;
}

}  // namespace memtrace::agent::holders
