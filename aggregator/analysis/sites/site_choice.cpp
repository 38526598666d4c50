#include "aggregator/analysis/sites/site_choice.h"

#include <algorithm>
#include <span>

#include "runtime/layout/drivers.h"

namespace memtrace::analysis {
namespace {

// The constructor of a library that nobody can see into, run by the loader before main.
bool is_start_up(const std::vector<NamedFrame>& frames, std::size_t site) {
  return frames.back().module().starts_with("ld-") && frames[site].line == 0;
}

// MPI calls many libraries that no table could list. Code under it is the user's only if it also lies above it.
void disown_libraries_of_mpi(const std::vector<NamedFrame>& frames, std::vector<Role>& roles) {
  std::size_t above = roles.size();
  while (above > 0 && roles[above - 1].component != kMpiComponent) --above;
  const auto callers = std::span(frames).subspan(above);
  for (std::size_t i = 0; i < above; ++i) {
    if (roles[i].kind != Role::user || roles[i].by_rule || !frames[i].is_in_library()) continue;
    if (std::ranges::count(callers, frames[i].module_path, &NamedFrame::module_path) == 0)
      roles[i] = {Role::plumbing, ""};
  }
}

// MPI's memory is MPI's, whoever asked. Otherwise it is that of the library that the user called.
std::string_view component_of(std::span<const Role> skipped) {
  if (std::ranges::count(skipped, kMpiComponent, &Role::component) > 0) return kMpiComponent;
  for (const Role::Kind kind : {Role::library, Role::interpreter}) {
    const auto outermost = std::ranges::find(skipped.rbegin(), skipped.rend(), kind, &Role::kind);
    if (outermost != skipped.rend()) return outermost->component;
  }
  return kAppComponent;
}

// The interpreter maps memory itself for nothing else of any size.
bool is_python_arena(const std::vector<NamedFrame>& frames, const std::vector<Role>& roles, MemoryKind kind,
                     const SiteRules& rules) {
  return kind == MemoryKind::mapped && roles[0].kind == Role::interpreter &&
         frames[0].module_path.find("/lib-dynload/") == std::string_view::npos &&
         !does(frames[0], FrameRule::Action::maps_for_caller, rules);
}

// Of the frames under a line of Python, the call that it made into a library. The interpreter's way of calling says
// nothing, and a binding less than the library that it binds.
std::optional<NamedFrame> call_from_python(std::span<const NamedFrame> frames, std::span<const Role> roles) {
  std::optional<NamedFrame> binding;
  for (std::size_t index = frames.size(); index-- > 0;) {
    const NamedFrame& frame = frames[index];
    if (roles[index].kind != Role::library && !frame.is_python) continue;
    if (frame.is_python && frame.function.find('<') != std::string_view::npos) continue;  // as a decorator's is
    if (frame.is_python) return binding ? binding : frame;
    if (binding && frame.module_path != binding->module_path && !frame.function.empty()) return frame;
    if (!binding || (binding->function.empty() && !frame.function.empty())) binding = frame;
    // One that is called directly, as through ctypes, has no binding.
    if (!frame.function.empty() && frame.module_path.find("-packages/") == std::string_view::npos) return frame;
  }
  return binding;
}

}  // namespace

const SiteChooser::Known& SiteChooser::about(const NamedFrame& frame) {
  const auto [entry, is_new] = known_.try_emplace({frame.function.data(), frame.module_path.data()});
  if (is_new) {
    entry->second = {role_of(frame, rules_), does(frame, FrameRule::Action::receives_messages, rules_),
                     frame.is_python && does(frame, FrameRule::Action::imports, rules_)};
  }
  return entry->second;
}

Place SiteChooser::choose(FrameId stack, MemoryKind kind) {
  const NamedStack whole = name_stack(job_, stack);
  const std::vector<NamedFrame>& frames = whole.frames;
  if (frames.empty()) return {};
  const auto receiver =
      std::ranges::find_if(frames, [this](const NamedFrame& frame) { return about(frame).receives_messages; });
  if (receiver != frames.end()) {
    return {{.function = receiver->function, .file = {}, .module_path = receiver->module_path},
            std::nullopt,
            kMpiComponent,
            LibraryCache::unexpected_messages};
  }
  std::vector<Role> roles;
  roles.reserve(frames.size());
  for (const NamedFrame& frame : frames) roles.push_back(about(frame).role);
  disown_libraries_of_mpi(frames, roles);
  // The caller of memtrace_pool_alloc is the allocator.
  if (kind == MemoryKind::pool && whole.named.empty() && std::ranges::count(roles, Role::user, &Role::kind) > 1) {
    const auto own = std::ranges::find_if(
        frames, [](const NamedFrame& frame) { return frame.function.find("memtrace_") == std::string_view::npos; });
    if (own != frames.end()) roles[own - frames.begin()] = {Role::plumbing, ""};
  }

  auto site = std::ranges::find(roles, Role::user, &Role::kind);
  std::string_view component = component_of({roles.begin(), site});
  const bool has_user = site != roles.end();
  // For its own kinds of memory, a driver is only the allocator.
  if (has_user && (is_on_device(kind) || kind == MemoryKind::pinned) && layout::is_driver_component(component))
    component = kAppComponent;
  // With no frame of the user's, as in a library's own thread, it is the nearest frame that says anything.
  if (!has_user) site = std::ranges::find_if(roles, [](const Role& r) { return r.kind != Role::plumbing; });
  const auto python = std::ranges::find_if(frames, &NamedFrame::is_python);
  const std::size_t index = !has_user && python != frames.end() ? python - frames.begin()
                            : site == roles.end()               ? 0
                                                                : site - roles.begin();
  if (component == kAppComponent && frames[index].is_in_library() &&
      (site == roles.end() || is_start_up(frames, index))) {
    component = frames[index].library();
  }
  const bool is_import = std::ranges::any_of(std::span(frames).first(has_user ? index : frames.size()),
                                             [this](const NamedFrame& frame) { return about(frame).imports; });
  std::optional<NamedFrame> via = index == 0 ? std::nullopt : std::optional(frames[index - 1]);
  if (frames[index].is_python) via = is_import ? std::nullopt : call_from_python(std::span(frames).first(index), roles);
  if (!whole.named.empty()) component = whole.named.framework;
  // Not its pinned memory, nor that of the libraries which it calls.
  const auto is_tensor_cache = [](const NamedFrame& frame) { return frame.library().starts_with("libc10_"); };
  const LibraryCache cache = is_python_arena(frames, roles, kind, rules_) ? LibraryCache::python_arenas
                             : is_on_device(kind) && std::ranges::any_of(frames, is_tensor_cache)
                                 ? LibraryCache::tensor_cache
                                 : LibraryCache::none;
  return {frames[index],
          via,
          component,
          cache,
          is_inside_another(kind) ||
              (kind == MemoryKind::pinned && frames[0].function.find("Register") != std::string_view::npos),
          is_import,
          whole.named};
}

std::vector<NamedFrame> SiteChooser::users_path(FrameId stack, const Place& site) {
  const NamedStack named = name_stack(job_, stack);
  const std::vector<NamedFrame>& frames = named.frames;
  const auto at = std::ranges::find_if(frames, [&](const NamedFrame& frame) { return site.is_at(frame); });
  std::vector<NamedFrame> path;
  if (named.cut) path.push_back({"(outer frames were cut)", {}, 0, {}});
  for (auto frame = frames.end(); at != frames.end() && --frame != at;) {
    if (about(*frame).role.kind == Role::user) path.push_back(*frame);
  }
  path.push_back(site.at);
  return path;
}

std::string_view cache_note(LibraryCache cache) {
  if (cache == LibraryCache::unexpected_messages) {
    return "MPI's own pool of unexpected messages, which arrived before any receive for them was posted. A sender is "
           "running ahead, or its messages are never received: check the tags, or send with MPI_Ssend now and then";
  }
  if (cache == LibraryCache::python_arenas) {
    return "Python's own arenas for small objects. An arena is charged to the line that needed a new one, which may "
           "not be the line whose objects stay: set PYTHONMALLOC=malloc to see each object";
  }
  if (cache == LibraryCache::tensor_cache) {
    return "PyTorch's cache, which is charged to the line that made it grow. The tensors in it are the sites of kind "
           "pool";
  }
  return "";
}

}  // namespace memtrace::analysis
