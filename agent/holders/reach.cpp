#include "agent/holders/reach.h"

namespace memtrace::agent::holders {
namespace {

// A header or an alignment may come before what a program points to. A word that leads further in is more often stale.
constexpr Address kNearStart = 64;
// Where a heap lies this low, counts and indexes look like pointers into it.
constexpr Address kLowAddresses = Address{1} << 32;

Reach strength_of(const Snapshot& snapshot, const std::optional<Python>& python, const Pointer& pointer,
                  const Node& target) {
  const Address offset = pointer.to - target.start;
  if (pointer.is_tagged) return offset == 0 ? Reach::doubtful : Reach::none;
  // That is the next chunk's header, and malloc leaves such pointers in the blocks that it hands out.
  if (target.piece == Piece::chunk && offset == target.size - kWord) return Reach::doubtful;
  if (python && python->is_weak(snapshot, pointer)) return Reach::doubtful;
  if (offset <= kNearStart) return Reach::held;
  return pointer.to < kLowAddresses ? Reach::doubtful : Reach::inside;
}

class Search {
 public:
  Search(Snapshot& snapshot, const std::optional<Python>& python)
      : snapshot_(snapshot), nodes_(snapshot.nodes), python_(python) {}

  // The roots whose names say most come first.
  void find_held() {
    for (const Address module : python_ ? python_->modules(snapshot_) : std::vector<Address>()) {
      hold(snapshot_.node_at(module), kNoNode);
    }
    spread();
    for (const Piece piece : {Piece::python_frames, Piece::program_globals, Piece::thread_locals, Piece::stack,
                              Piece::library_globals, Piece::registers}) {
      for (NodeId id = 0; id < nodes_.size(); ++id) {
        if (nodes_[id].piece == piece) hold(id, kNoNode);
      }
      if (piece == Piece::python_frames || piece == Piece::program_globals || piece == Piece::registers) spread();
    }
    while (!held_inside_.empty()) {
      for (const NodeId id : std::exchange(held_inside_, {})) hold(id, nodes_[id].holder);
      spread();
    }
  }

  void find_doubtful() {
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      // A mapping can be reached by a handle or an offset, so what it points to is never lost for sure.
      const Piece piece = nodes_[id].piece;
      const bool may_be_used = piece == Piece::unknown || piece == Piece::mapping || piece == Piece::guessed;
      if (nodes_[id].reach == Reach::doubtful || (may_be_used && nodes_[id].reach == Reach::none)) queue_.push_back(id);
    }
    is_sure_ = false;
    spread();
  }

 private:
  void hold(NodeId id, NodeId holder) {
    if (nodes_[id].reach == Reach::held) return;
    nodes_[id].reach = Reach::held;
    nodes_[id].holder = holder;
    queue_.push_back(id);
  }

  void doubt(NodeId id) {
    if (id >= nodes_.size() || !nodes_[id].is_block() || nodes_[id].reach != Reach::none) return;
    nodes_[id].reach = Reach::doubtful;
    if (!is_sure_) queue_.push_back(id);
  }

  void spread() {
    for (; !queue_.empty(); queue_.pop_front()) {
      const NodeId id = queue_.front();
      const Node& node = nodes_[id];
      snapshot_.for_each_pointer(python_ ? python_->holding_part(snapshot_, node) : Span{node.start, node.end()},
                                 [&](const Pointer& pointer) { follow(id, pointer); });
    }
  }

  void follow(NodeId from, const Pointer& pointer) {
    const NodeId id = snapshot_.node_before(pointer.to);
    if (id == kNoNode) return;
    Node& target = nodes_[id];
    if (!target.is_block() || pointer.to >= target.end()) return note_near_miss(id, pointer);
    if (target.reach == Reach::held) return;
    const Reach strength = strength_of(snapshot_, python_, pointer, target);
    if (strength == Reach::none) return;
    if (!is_sure_ || strength == Reach::doubtful) return doubt(id);
    if (strength == Reach::held) return hold(id, from);
    if (target.reach == Reach::inside) return;
    target.reach = Reach::inside;
    target.holder = from;
    held_inside_.push_back(id);
  }

  // A program may keep only the end of an array or, to count from 1, the address of the element before its first.
  void note_near_miss(NodeId before, const Pointer& pointer) {
    if (pointer.is_tagged) return;
    const Node& node = nodes_[before];
    const bool is_just_before = before + 1 < nodes_.size() && nodes_[before + 1].start - pointer.to <= kWord;
    const NodeId ended = node.is_block() || pointer.to != node.start || before == 0 ? before : before - 1;
    const bool is_an_end = nodes_[ended].is_block() && nodes_[ended].end() == pointer.to;
    if (is_an_end && follows_its_start(pointer, nodes_[ended])) return;
    if (is_an_end) doubt(ended);
    if (is_just_before) doubt(before + 1);
  }

  // As the end of a vector does.
  [[nodiscard]] bool follows_its_start(const Pointer& end, const Node& block) const {
    return snapshot_.pointer_at(end.at - kWord) == block.start ||
           snapshot_.pointer_at(end.at - 2 * kWord) == block.start;
  }

  const Snapshot& snapshot_;
  std::pmr::deque<Node>& nodes_;
  const std::optional<Python>& python_;
  bool is_sure_ = true;  // of what is in the queue
  std::deque<NodeId> queue_;
  std::vector<NodeId> held_inside_;
};

}  // namespace

void find_reach(Snapshot& snapshot, const std::optional<Python>& python) {
  Search search(snapshot, python);
  search.find_held();
  search.find_doubtful();
}

Pointer holding_pointer(const Snapshot& snapshot, const std::optional<Python>& python, NodeId held) {
  const Node& target = snapshot.nodes[held];
  const Node& holder = snapshot.nodes[target.holder];
  const Span span{target.start, target.end()};
  Pointer best{};
  Reach strongest = Reach::none;
  snapshot.for_each_pointer({holder.start, holder.end()}, [&](const Pointer& pointer) {
    if (!span.has(pointer.to) || strongest == Reach::held) return;
    const Reach strength = strength_of(snapshot, python, pointer, target);
    if (strength > strongest) std::tie(best, strongest) = std::pair(pointer, strength);
  });
  return best;
}

}  // namespace memtrace::agent::holders
