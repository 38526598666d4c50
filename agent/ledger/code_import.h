// Copies the frames of chosen stacks from a ledger into a tree. It lives for one reading, so what it remembers
// adds nothing to the agent. Each call throws std::out_of_range if the ledger is damaged.
#pragma once

#include <map>

#include "share/lib/profile/call_tree.h"

namespace memtrace::agent {

class LedgerReader;

class CodeImport {
 public:
  CodeImport(const LedgerReader& ledger, CallTree& tree) : ledger_(ledger), tree_(tree) {}

  layout::Frame frame_at(std::uint32_t index);

  // The ledger's frame with all of its callers.
  FrameId whole(std::uint32_t index);
  // As a stack that is cut after its innermost frame.
  FrameId alone(const layout::Frame& frame);

 private:
  static constexpr std::uint32_t kPageFrames = 256;
  static constexpr std::uint32_t kPages = 64;

  struct Page {
    std::uint32_t first = 0;
    std::vector<layout::Frame> frames;
    std::vector<FrameId> imported;  // the root's for one that is not
  };

  Page& page_of(std::uint32_t index);
  FrameId add(FrameId parent, const layout::Frame& frame);

  const LedgerReader& ledger_;
  CallTree& tree_;
  std::array<Page, kPages> pages_;
  std::map<std::int32_t, ModuleIndex> modules_{{kNoModule, kNoModule}, {kCutHere, kCutHere}};
};

}  // namespace memtrace::agent
