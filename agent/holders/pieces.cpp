#include "agent/holders/pieces.h"

namespace memtrace::agent::holders {
namespace {

constexpr Address kRedZone = 128;  // below the stack pointer, and in use

// Of two claims on a byte, the first wins.
class Claims {
 public:
  explicit Claims(Snapshot& snapshot) : snapshot_(snapshot) {
    for (const Span& span : snapshot.understood) take_rest(span, std::nullopt);
  }

  [[nodiscard]] bool is_free(Span span) const {
    const auto next = taken_.upper_bound(span.start);
    return next == taken_.end() || next->second >= span.end;
  }

  void take_whole(Span span, Piece piece) {
    if (is_free(span)) take_rest(span, piece);
  }

  // Without a piece, it holds nothing.
  void take_rest(Span span, std::optional<Piece> piece) {
    for (auto next = taken_.upper_bound(span.start); span.start < span.end; ++next) {
      const Span part{span.start, next == taken_.end() ? span.end : std::min(span.end, next->second)};
      if (part.start < part.end) {
        taken_.emplace_hint(next, part.end, part.start);
        if (piece) nodes_.push_back(Node::of(part, *piece));
      }
      if (next == taken_.end()) break;
      span.start = next->first;
    }
  }

  void finish() {
    const auto is_lower = [](const Node& a, const Node& b) { return a.start < b.start; };
    std::ranges::sort(nodes_, is_lower);
    std::pmr::deque<Node>& all = snapshot_.nodes;
    const auto added = all.insert(all.end(), nodes_.begin(), nodes_.end());
    std::inplace_merge(all.begin(), added, all.end(), is_lower);
    snapshot_.index_nodes();
  }

 private:
  Snapshot& snapshot_;
  std::map<Address, Address> taken_;  // starts, by end
  std::vector<Node> nodes_;
};

std::vector<proc::Area>::const_iterator area_at(const Capture& capture, Address address) {
  const auto area = std::ranges::upper_bound(capture.areas, address, {}, &proc::Area::end);
  return area != capture.areas.end() && area->start <= address ? area : capture.areas.end();
}

// A thread that is on any other stack, such as a coroutine's, holds that through its registers.
void take_stack(const Capture& capture, const ThreadFacts& thread, Span thread_locals, Claims& claims) {
  const auto area = area_at(capture, thread.stack_pointer);
  if (area == capture.areas.end() || !claims.is_free({thread.stack_pointer, thread.stack_pointer + 1})) return;
  const bool is_first = area->path == "[stack]";
  if (!is_first && !Span{thread.stack_pointer, area->end}.has(thread.thread_pointer)) return;
  const Address lowest = std::max(area->start, thread.stack_pointer - kRedZone);
  // Above it lie the thread's own variables, whose extent is only an upper bound.
  const Address above = thread_locals.start > thread.stack_pointer ? thread_locals.start : thread.thread_pointer;
  claims.take_rest({lowest, is_first ? area->end : above}, Piece::stack);
  // Without a guard, what lies below may be another's.
  const bool has_guard =
      area != capture.areas.begin() && (area - 1)->end == area->start && (area - 1)->permissions == "---p";
  if (is_first || has_guard) claims.take_rest({area->start, lowest}, std::nullopt);
}

// Another library's thread-local variables lie elsewhere, so their sum may reach beyond the thread's own.
Span thread_locals_of(const Capture& capture, const ThreadFacts& thread, const Modules& modules) {
  const Span span = modules.thread_locals(thread.thread_pointer);
  const auto area = area_at(capture, thread.thread_pointer);
  if (area == capture.areas.end()) return {};
  return {std::max(span.start, area->start), std::min(span.end, area->end)};
}

}  // namespace

void divide_into_pieces(Capture& capture, const Modules& modules) {
  using Role = LoadedFile::Role;
  sort_recorded(capture.recorded);
  Claims claims(capture.snapshot);
  // An allocator's mapping holds blocks, so those come first.
  for (const bool mappings : {false, true}) {
    for (const Recorded& block : capture.recorded) {
      if (block.is_mapping == mappings) claims.take_whole(block, mappings ? Piece::mapping : Piece::recorded);
    }
  }
  std::vector<Span> libc_variables;
  for (const LoadedFile& file : modules.all()) {
    if (file.role == Role::libc) libc_variables = file.variables;
    // An allocator knows of every block, whether or not the program does.
    if (file.role == Role::allocator || file.role == Role::memtrace) continue;
    for (const Span& span : file.variables)
      claims.take_rest(span, file.role == Role::program ? Piece::program_globals : Piece::library_globals);
  }
  std::vector<Span> thread_locals;
  for (std::size_t index = 0; index < capture.threads.size(); ++index) {
    const ThreadFacts& thread = capture.threads[index];
    const Span own = thread_locals.emplace_back(thread_locals_of(capture, thread, modules));
    claims.take_whole(registers_of(index), Piece::registers);
    take_stack(capture, thread, own, claims);
    claims.take_rest(own, Piece::thread_locals);
  }
  for (const Span& span : capture.heap.large_blocks()) claims.take_whole(span, Piece::guessed);
  for (const proc::Area& area : capture.areas) {
    if (may_hold_pointers(area)) claims.take_rest({area.start, area.end}, Piece::unknown);
  }
  claims.finish();
  capture.heap.mark_cached_blocks(libc_variables, thread_locals,
                                  [&](Address block) { return recorded_at(capture.recorded, block) != nullptr; });
}

std::vector<Address> reserved_mappings(const Capture& capture) {
  std::vector<Address> reserved;
  std::vector<Address> run;
  Address run_end = 0;
  bool has_unusable = false;
  const auto end_run = [&] {
    if (std::exchange(has_unusable, false)) reserved.insert(reserved.end(), run.begin() + 1, run.end());
    run.clear();
  };
  for (const Recorded& mapping : capture.recorded) {
    if (!mapping.is_mapping) continue;
    if (std::exchange(run_end, mapping.end) != mapping.start) end_run();
    run.push_back(mapping.start);
    const auto area = area_at(capture, mapping.end - 1);
    has_unusable |= area != capture.areas.end() && area->permissions.starts_with("---");
  }
  end_run();
  return reserved;
}

}  // namespace memtrace::agent::holders
