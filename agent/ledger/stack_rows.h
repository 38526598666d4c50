// Says which row of a process's usage each of its ledger's stacks counts in. While there is room, each has its own.
// After that a light stack is folded into the row of its innermost frame, or else into that of no frame, until it
// weighs enough for its own. Nothing is kept for a folded stack, so a ledger of any size costs the same.
#pragma once

#include "agent/history/rank_room.h"
#include "agent/ledger/code_import.h"

namespace memtrace::agent {

class StackRows {
 public:
  // One reading of the ledger. `usage` gains a row of zeros when one is made.
  struct Reading {
    CodeImport code;
    StackRoom& room;
    std::vector<Usage> usage;
  };

  // Throws std::out_of_range if the ledger is damaged.
  std::uint32_t place(std::uint32_t slot, const layout::Stack& stack, const Usage& figures, Reading& reading);

  // Where the last reading placed it: its own row, or else that for its innermost frame.
  [[nodiscard]] std::optional<std::uint32_t> own_row(std::uint32_t slot) const;
  [[nodiscard]] std::uint32_t folded_row(const layout::Frame& innermost, MemoryKind kind) const;

 private:
  struct Own {
    std::uint32_t slot;
    std::uint32_t frame;  // the ledger's
    std::uint32_t row;
  };
  using Caller = std::tuple<std::uint64_t, std::int32_t, MemoryKind>;

  [[nodiscard]] std::vector<Own>::const_iterator first_from(std::uint32_t slot) const;
  std::uint32_t row_for(UsageKey key, Reading& reading);

  std::vector<Own> own_;  // by slot
  std::map<Caller, std::uint32_t> callers_;
  std::map<UsageKey, std::uint32_t> rows_;
};

}  // namespace memtrace::agent
