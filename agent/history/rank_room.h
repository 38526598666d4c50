// Holds an agent within 64 MiB, however many stacks and processes its rank has, by saying what there is room for.
// Its figures are estimates of the most that each thing takes, which is while the full state is being sent.
#pragma once

#include "agent/history/rank_record.h"

namespace memtrace::agent {

// The room for stacks, while one process's are read. The fuller it is, the more a new stack must weigh, so that
// small ones never shut out a large one.
class StackRoom {
 public:
  // Without bound.
  explicit StackRoom(CallTree& tree) : tree_(tree) {}
  explicit StackRoom(RankRecord& rank);

  [[nodiscard]] CallTree& tree() const { return tree_; }

  // For a row with all of the stack's frames.
  [[nodiscard]] bool has_room_for_stack(const Usage& figures);
  // For a row of all the other stacks that have its innermost frame.
  [[nodiscard]] bool has_room_for_caller(const Usage& figures);
  void take_row() { ++rows_; }

 private:
  [[nodiscard]] double used_part();

  CallTree& tree_;
  bool is_bounded_ = false;
  std::size_t rows_ = 0;
  std::size_t modules_ = 0;  // that are in module_bytes_
  std::size_t module_bytes_ = 0;
};

// Whether that process may have its full number of series. The main one always may.
bool has_room_for_series(const RankRecord& rank, const ProcessRecord& process);

bool has_room_for_marks(const RankRecord& rank);

}  // namespace memtrace::agent
