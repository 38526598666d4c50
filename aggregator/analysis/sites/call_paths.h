// Stacks as lists of numbered lines, for the views that draw or export whole call trees.
#pragma once

#include <bitset>
#include <deque>
#include <initializer_list>

#include "aggregator/analysis/sites/stacks.h"

namespace memtrace::analysis {

class Kinds {
 public:
  Kinds() = default;
  Kinds(std::initializer_list<MemoryKind> kinds) {
    for (const MemoryKind kind : kinds) add(kind);
  }
  // Those that lie in the host's memory, and not inside another.
  static Kinds of_host() { return {MemoryKind::heap, MemoryKind::mapped, MemoryKind::pinned, MemoryKind::shared}; }

  void add(MemoryKind kind) { bits_.set(index_of(kind)); }
  [[nodiscard]] bool has(MemoryKind kind) const { return bits_[index_of(kind)]; }

 private:
  std::bitset<kMemoryKinds> bits_;
};

// Whether the series is one of those that a kind's total is split into.
constexpr bool is_part_of_total(Subject subject) {
  return subject == Subject::stack || subject == Subject::caller || subject == Subject::other;
}

// It refers to the job.
class CallPaths {
 public:
  using Line = std::uint32_t;

  explicit CallPaths(const Job& job) : job_(job) {}

  // Innermost first, and never empty. Calls that were made on one line are one.
  const std::vector<Line>& of(FrameId stack);

  [[nodiscard]] const std::deque<NamedFrame>& lines() const { return lines_; }

 private:
  Line number(const NamedFrame& frame);

  const Job& job_;
  std::deque<NamedFrame> lines_;
  std::map<std::tuple<std::string_view, std::string_view, std::int64_t, std::string_view, std::uint64_t>, Line> index_;
  std::unordered_map<FrameId, std::vector<Line>> paths_;
};

}  // namespace memtrace::analysis
