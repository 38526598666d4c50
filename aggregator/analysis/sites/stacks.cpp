#include "aggregator/analysis/sites/stacks.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <functional>

#include "runtime/layout/libraries.h"

namespace memtrace::analysis {
namespace {

constexpr std::size_t kStartFrames = 4;

bool is_libc(const NamedFrame& frame) { return layout::kLibc.has_start_of(frame.module()); }

struct GivenName {
  layout::NameKind kind;
  std::string_view text;
};

// Null if the location is code.
std::optional<GivenName> name_at(const Job& job, LocationId id) {
  const ModuleIndex index = job.tree.locations()[id].module;
  if (index < 0 || job.tree.is_native(id)) return std::nullopt;
  const Module& module = job.tree.modules()[index];
  const auto* const path = std::ranges::find(layout::kNamePaths, module.path);
  if (path == layout::kNamePaths.end()) return std::nullopt;
  return GivenName{static_cast<layout::NameKind>(path - layout::kNamePaths.begin()), module.function};
}

// One for each function that is inlined there, and none for memtrace's own code.
void add_frames_at(const Job& job, LocationId id, std::vector<NamedFrame>& frames) {
  const Location& location = job.tree.locations()[id];
  const std::string_view path = location.module < 0 ? std::string_view() : job.tree.modules()[location.module].path;
  if (location.module >= 0 && !job.tree.is_native(id)) {
    frames.push_back({job.tree.modules()[location.module].function, path, static_cast<std::int64_t>(location.address),
                      path, 0, true});
    return;
  }
  if (const std::string_view name = file_name(path); name.starts_with("libmemtrace") || name.starts_with("libcupti."))
    return;
  const auto symbols = job.symbols.find(id);
  if (symbols == job.symbols.end() || symbols->second.empty()) {
    frames.push_back({{}, {}, 0, path, location.address});
    return;
  }
  for (const Symbol& symbol : symbols->second) {
    frames.push_back({symbol.function, symbol.file, symbol.line, path, location.address});
  }
}

}  // namespace

void drop_start_frames(std::vector<NamedFrame>& frames) {
  // Beyond __libc_start_main there is only _start, which in a stripped program has no name.
  const auto outermost = frames.end() - static_cast<std::ptrdiff_t>(std::min(frames.size(), kStartFrames));
  const auto start = std::find_if(
      outermost, frames.end(), [](const NamedFrame& frame) { return frame.function.starts_with("__libc_start_main"); });
  std::size_t kept = start - frames.begin();
  while (kept > 0 && is_libc(frames[kept - 1])) --kept;
  if (kept > 0) frames.resize(kept);
}

void prefer_python_frames(std::vector<NamedFrame>& frames) {
  if (std::ranges::any_of(frames, &NamedFrame::is_python)) std::erase_if(frames, std::not_fn(&NamedFrame::is_python));
}

std::string_view file_name(std::string_view path) {
  // It is asked for each frame of each stack, and rfind goes byte by byte.
  const void* slash = path.empty() ? nullptr : memrchr(path.data(), '/', path.size());
  return slash == nullptr ? path : path.substr(static_cast<const char*>(slash) + 1 - path.data());
}

std::string_view NamedFrame::module() const { return file_name(module_path); }

std::string NamedFrame::label() const {
  if (!function.empty()) return std::string(function);
  if (module_path.empty()) return offset == 0 ? "(other stacks)" : fmt::format("{:#x}", offset);
  return fmt::format("{}+{:#x}", module(), offset);
}

NamedStack name_stack(const Job& job, FrameId stack) {
  constexpr std::size_t kUsualDepth = 32;
  NamedStack named;
  named.frames.reserve(kUsualDepth);
  for (; stack != kRootFrame && named.frames.size() < 64 * layout::kMaxStackDepth;
       stack = job.tree.frames()[stack].parent) {
    const LocationId id = job.tree.frames()[stack].location;
    if (const auto name = name_at(job, id)) {
      if (name->kind == layout::NameKind::framework) named.named.framework = name->text;
      if (name->kind == layout::NameKind::space) named.named.space = name->text;
      if (name->kind == layout::NameKind::label) named.named.label = name->text;
      continue;
    }
    named.cut = named.cut || job.tree.locations()[id].module == kCutHere;
    if (!named.cut) add_frames_at(job, id, named.frames);
  }
  if (!named.cut) drop_start_frames(named.frames);
  return named;
}

std::vector<std::string_view> region_of(const Job& job, FrameId stack) {
  std::vector<std::string_view> names;
  for (; stack != kRootFrame; stack = job.tree.frames()[stack].parent) {
    const auto name = name_at(job, job.tree.frames()[stack].location);
    if (name && name->kind == layout::NameKind::region) names.push_back(name->text);
  }
  std::ranges::reverse(names);
  return names;
}

std::vector<NamedFrame> name_all_locations(const Job& job) {
  std::vector<NamedFrame> frames;
  for (LocationId id{}; id < job.tree.locations().end_id(); ++id) {
    if (!name_at(job, id)) add_frames_at(job, id, frames);
  }
  return frames;
}

}  // namespace memtrace::analysis
