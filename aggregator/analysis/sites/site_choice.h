// Finds the frame of a stack that the user would change.
#pragma once

#include "aggregator/analysis/sites/frame_roles.h"

namespace memtrace::analysis {

// Memory that a library holds for all of its callers, so that the one who made it grow is not to blame.
enum class LibraryCache : std::uint8_t { none, unexpected_messages, python_arenas, tensor_cache };

struct Place {
  NamedFrame at;
  std::optional<NamedFrame> via;               // the last frame that was skipped
  std::string_view component = kAppComponent;  // app, mpi, or the library that asked
  LibraryCache cache = LibraryCache::none;
  bool is_inside_other = false;  // a pool's blocks, or memory that is pinned where it lies
  bool is_import = false;        // Python was loading a module for it
  FrameworkName named{};

  [[nodiscard]] bool is_at(const NamedFrame& frame) const {
    return cache == LibraryCache::unexpected_messages ? frame.function == at.function : frame.is_same_line(at);
  }
};

class SiteChooser {
 public:
  SiteChooser(const Job& job, SiteRules rules) : job_(job), rules_(std::move(rules)) {}

  Place choose(FrameId stack, MemoryKind kind);

  // The user's frames that lead to the stack's site, outermost first, and then the site's.
  std::vector<NamedFrame> users_path(FrameId stack, const Place& site);

 private:
  struct Known {
    Role role;
    bool receives_messages = false;
    bool imports = false;
  };

  // Of a function and its module, whose texts stay where they are.
  using Names = std::pair<const char*, const char*>;
  struct HashOfNames {
    std::size_t operator()(const Names& names) const {
      return std::hash<const void*>()(names.first) * 31 + std::hash<const void*>()(names.second);
    }
  };

  const Known& about(const NamedFrame& frame);

  const Job& job_;
  SiteRules rules_;
  std::unordered_map<Names, Known, HashOfNames> known_;
};

// What to tell the user of such memory. Empty for none.
std::string_view cache_note(LibraryCache cache);

}  // namespace memtrace::analysis
