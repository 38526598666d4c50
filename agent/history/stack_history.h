// Chooses which of a process's stacks have a series: those largest in bytes or in growth.
// The rest are summed by the frame that called the allocator, then as `other`. So the series add up to the total
// at every moment, and a leak that is spread over many stacks still shows.
#pragma once

#include "agent/history/process_record.h"

namespace memtrace::agent {

class StackHistory {
 public:
  explicit StackHistory(std::size_t budget) : stacks_{budget - budget / 4}, callers_{budget / 4} {}

  // When the rank is `crowded`, it keeps the number of series that it has, or gains only a few.
  enum class Room { ample, crowded };

  // After the record's usage has changed.
  void take_levels(ProcessRecord& record, CallTree& tree, double time_s, Room room = Room::ample);

  // At every reading.
  void observe(ProcessRecord& record, double time_s) const;

 private:
  struct Candidate {
    SeriesKey key;
    Bytes live = 0;
    // Growth counts above an earlier high, not an earlier level, or a stack that only wanders would have much.
    Bytes high_so_far = 0;
    Bytes high_at_checkpoint = 0;
    Bytes baseline = 0;  // its high at the checkpoint before that, when the run was under half its age
    Bytes highest = 0;
    bool listed = false;

    [[nodiscard]] Bytes scale() const;
    [[nodiscard]] double score() const;
  };

  struct Shortlist {
    std::size_t room;
    std::vector<Candidate> all{};
    std::vector<std::size_t> listed{};

    void review(ProcessRecord& record, Room in_rank);
  };

  std::size_t caller_of(const Usage& usage, CallTree& tree);

  Shortlist stacks_;  // in the order of the record's usage
  Shortlist callers_;
  std::vector<std::uint32_t> caller_of_stack_;
  std::map<SeriesKey, std::size_t> caller_index_;
  std::array<Bytes, kMemoryKinds> other_{};
  std::array<Bytes, kMemoryKinds> totals_{};
  std::array<bool, kMemoryKinds> used_{};
  double next_baseline_s_ = 1;
};

}  // namespace memtrace::agent
