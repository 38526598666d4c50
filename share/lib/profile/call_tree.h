// Call stacks as paths in one tree. A frame is (module id, ELF address), so the same code is one frame on every rank.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/layout/ledger_layout.h"
#include "share/lib/profile/ids.h"

namespace memtrace {

using ModuleIndex = std::int32_t;

using layout::kCutHere;
using layout::kNoModule;

// An ELF file or, if it names a `function`, one function of a Python file, whose addresses are lines.
struct Module {
  std::string id;  // hexadecimal
  std::string path;
  std::string function{};
};

struct Location {
  ModuleIndex module;
  std::uint64_t address;
  bool operator==(const Location&) const = default;
};

struct Frame {
  FrameId parent;
  LocationId location;
};

class CallTree {
 public:
  CallTree();

  // Each returns the existing entry if there is one.
  ModuleIndex add_module(const Module& module);
  LocationId add_location(const Location& location);
  FrameId add_frame(FrameId parent, LocationId location);

  [[nodiscard]] const std::vector<Module>& modules() const { return modules_; }
  [[nodiscard]] const ById<LocationId, Location>& locations() const { return locations_; }
  [[nodiscard]] const ById<FrameId, Frame>& frames() const { return frames_; }

  // Whether the location is in an ELF file, so that only a symbolizer can name it.
  [[nodiscard]] bool is_native(LocationId id) const {
    return locations_[id].module >= 0 && modules_[locations_[id].module].function.empty();
  }

 private:
  struct LocationHash {
    std::size_t operator()(const Location& at) const noexcept { return at.address * 16411 + at.module; }
  };

  FrameId& place_of(const Frame& frame);

  std::vector<Module> modules_;
  ById<LocationId, Location> locations_;
  ById<FrameId, Frame> frames_;
  std::map<std::string, ModuleIndex> module_index_;
  std::unordered_map<Location, LocationId, LocationHash> location_index_;
  // An open hash table, in which the root marks a free place. A map would take five times what the frames do.
  std::vector<FrameId> frame_index_;
};

// Copies another writer's modules and frames, in their order, and translates its indexes into the tree's.
// That writer is not trusted: an index that it has not defined throws std::out_of_range.
class TreeImport {
 public:
  void add_module(CallTree& tree, const Module& module) { modules_.push_back(tree.add_module(module)); }
  void add_frame(CallTree& tree, FrameId parent, ModuleIndex module, std::uint64_t address);

  [[nodiscard]] FrameId frame(FrameId theirs) const { return frames_.at(theirs); }

 private:
  std::vector<ModuleIndex> modules_;
  ById<FrameId, FrameId> frames_{kRootFrame};
};

// Numbers a tree's frames for a reader, as they are first needed. A rank of a large job reports few of its stacks,
// and the aggregator keeps a word for each frame of each rank.
class TreeExport {
 public:
  explicit TreeExport(const CallTree& tree) : tree_(tree) {}

  // The reader's number for it. Its callers get theirs first.
  FrameId frame(FrameId ours);

  // Ours, by the reader's numbers.
  [[nodiscard]] const std::vector<FrameId>& frames() const { return frames_; }

 private:
  const CallTree& tree_;
  std::vector<FrameId> frames_{kRootFrame};
  ById<FrameId, FrameId> numbers_;  // the root's for one that has none yet
};

}  // namespace memtrace
