// Gives each distinct call stack one record in the ledger, as a path in a tree of (module, ELF address) frames.
#pragma once

#include <optional>
#include <span>

#include "runtime/layout/loaded_module.h"
#include "runtime/ledger/flat_table.h"
#include "runtime/ledger/ledger_file.h"
#include "runtime/ledger/names.h"

namespace memtrace::runtime {

enum class StackId : std::uint32_t {};

// One call of a Python function, as its interpreter holds it.
struct ScriptFrame {
  const void* code;
  std::uint64_t identity;  // tells this code from other code that has its address later
  std::int32_t offset;
  std::int32_t ends_group;  // the native call of the interpreter that runs it began with it
};

// Return addresses as the unwinder found them, and Python's frames. Both run innermost first.
struct RawStack {
  std::span<void* const> addresses;
  bool cut = false;
  std::span<const ScriptFrame> script;
  // With their parents, these two become its outermost frames.
  const Name* region = nullptr;
  const Name* label = nullptr;

  [[nodiscard]] std::uint64_t key(MemoryKind kind) const;
  // So many native frames, and a third as many of Python's, in no region.
  [[nodiscard]] RawStack innermost(std::size_t frames) const;
  static constexpr std::size_t script_frames_of(std::size_t frames) { return (frames + 2) / 3; }
};

// One frame of a stack that is new: native code, or a line of Python.
struct Call {
  LoadedModule module;
  std::uint64_t address = 0;
  const ScriptFrame* script = nullptr;
  void (*describe)(const ScriptFrame&, layout::Module&) = nullptr;
};

class CallTable {
 public:
  // Makes the root frame and, for each kind, the empty stack that stands in when the table is full.
  [[nodiscard]] bool start(LedgerFile& file);

  [[nodiscard]] std::optional<StackId> find(std::uint64_t key) const {
    const Entry* entry = by_address_.find(key);
    return entry == nullptr ? std::nullopt : std::optional(StackId(entry->index));
  }

  StackId add(LedgerFile& file, const RawStack& stack, MemoryKind kind, std::span<const Call> calls);

  // After an unload, the same addresses may mean other code.
  void forget_addresses() { by_address_.clear(); }

  void close();

  // 1 when its stacks, frames or modules have taken their share of the allowance.
  [[nodiscard]] double fullness() const;
  // Each may take a module.
  [[nodiscard]] static std::uint32_t room_for_names();

  [[nodiscard]] std::uint32_t size() const { return stacks_.size(); }
  layout::Stack& operator[](StackId id) const { return stacks_[static_cast<std::uint32_t>(id)]; }
  [[nodiscard]] std::size_t bytes() const { return by_address_.bytes() + by_content_.bytes(); }

 private:
  // Keys are 64-bit hashes and are trusted: a million stacks collide in one run out of 30 million.
  struct [[gnu::packed]] Entry {
    std::uint64_t key;
    std::int32_t index;
  };

  template <typename Append>
  static std::int32_t intern(FlatTable<Entry>& table, std::uint64_t key, Append append);
  std::int32_t module_index(LedgerFile& file, const Call& call);
  std::int32_t frame_index(LedgerFile& file, const layout::Frame& frame);
  std::int32_t stack_index(LedgerFile& file, std::uint32_t frame, MemoryKind kind);
  std::int32_t name_frame(LedgerFile& file, std::int32_t outer, const Name* name);
  std::int32_t innermost_frame(LedgerFile& file, const RawStack& stack, std::span<const Call> calls);

  FlatTable<Entry> by_address_;
  FlatTable<Entry> by_content_;
  SectionWriter<layout::Stack> stacks_;
  SectionWriter<layout::Frame> frames_;
  SectionWriter<layout::Module> modules_;
};

}  // namespace memtrace::runtime
