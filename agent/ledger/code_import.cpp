#include "agent/ledger/code_import.h"

#include <fmt/format.h>

#include "agent/ledger/ledger_reader.h"

namespace memtrace::agent {
namespace {

constexpr std::size_t kDeepestStack = 4 * layout::kMaxStackDepth;

Module module_of(const layout::Module& module) {
  if (module.id.size > module.id.bytes.size()) refuse_ledger();
  return {fmt::format("{:02x}", fmt::join(module.id.bytes.data(), module.id.bytes.data() + module.id.size, "")),
          std::string(text_in(module.path)), std::string(text_in(module.function))};
}

}  // namespace

CodeImport::Page& CodeImport::page_of(std::uint32_t index) {
  const std::uint32_t count = ledger_.count_of<layout::Frame>();
  if (index >= count) refuse_ledger();
  const std::uint32_t first = index - index % kPageFrames;
  Page& page = pages_[index / kPageFrames % kPages];
  if (page.first == first && !page.frames.empty()) return page;
  page.first = first;
  page.frames.resize(std::min(kPageFrames, count - first));
  page.imported.assign(page.frames.size(), kRootFrame);
  ledger_.read_run(first, std::span(page.frames));
  return page;
}

layout::Frame CodeImport::frame_at(std::uint32_t index) { return page_of(index).frames[index % kPageFrames]; }

FrameId CodeImport::add(FrameId parent, const layout::Frame& frame) {
  auto module = modules_.find(frame.module);
  if (module == modules_.end()) {
    const Module added = module_of(ledger_.record_at<layout::Module>(static_cast<std::uint32_t>(frame.module)));
    module = modules_.emplace(frame.module, tree_.add_module(added)).first;
  }
  return tree_.add_frame(parent, tree_.add_location({module->second, frame.address}));
}

FrameId CodeImport::whole(std::uint32_t index) {
  std::vector<std::pair<std::uint32_t, layout::Frame>> path;
  FrameId ours = kRootFrame;
  while (index != 0 && (ours = page_of(index).imported[index % kPageFrames]) == kRootFrame) {
    const layout::Frame& frame = path.emplace_back(index, frame_at(index)).second;
    if (frame.parent >= index || path.size() > kDeepestStack) refuse_ledger();
    index = frame.parent;
  }
  for (; !path.empty(); path.pop_back()) {
    const auto& [theirs, frame] = path.back();
    ours = page_of(theirs).imported[theirs % kPageFrames] = add(ours, frame);
  }
  return ours;
}

FrameId CodeImport::alone(const layout::Frame& frame) {
  return add(add(kRootFrame, {.parent = 0, .module = kCutHere, .address = 0}), frame);
}

}  // namespace memtrace::agent
