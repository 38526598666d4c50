#include "aggregator/analysis/sites/call_paths.h"

namespace memtrace::analysis {

CallPaths::Line CallPaths::number(const NamedFrame& frame) {
  const auto [entry, is_new] = index_.try_emplace(
      {frame.function, frame.file, frame.line, frame.module_path, frame.function.empty() ? frame.offset : 0},
      lines_.size());
  if (is_new) lines_.push_back(frame);
  return entry->second;
}

const std::vector<CallPaths::Line>& CallPaths::of(FrameId stack) {
  std::vector<Line>& path = paths_[stack];
  if (!path.empty()) return path;
  const NamedStack named = name_stack(job_, stack);
  path.reserve(named.frames.size() + 1);
  for (const NamedFrame& frame : named.frames) path.push_back(number(frame));
  if (named.cut) path.push_back(number({"(deeper frames were cut)", {}, 0, {}}));
  if (path.empty()) path.push_back(number({}));
  return path;
}

}  // namespace memtrace::analysis
