#include "runtime/frameworks/itt.h"

#include <pthread.h>

#include "runtime/frameworks/handles.h"
#include "runtime/record/regions.h"
#include "runtime/record/session.h"

namespace memtrace::runtime::frameworks {
namespace {

// These are laid out as ittnotify_config.h has them.
struct Call {
  const char* name;  // null after the last
  void** pointer;
  void* starter;
  void* when_absent;
  int group;
};

struct Global {
  std::array<unsigned char, 8> magic;
  std::array<unsigned long, 3> version;
  std::array<long, 3> state;
  pthread_mutex_t mutex;
  std::array<void*, 3> library;
  Call* calls;
  Global* next;
  void* threads;
  IttDomain* domains;
};

struct Id {
  std::array<std::uint64_t, 3> words;
};

void begin_task(const IttDomain* /*domain*/, Id /*task*/, Id /*parent*/, const TextHandle* name) {
  push_region(RegionSource::itt, name_in(name == nullptr ? nullptr : name->text));
}

// For a task that is known by its function, or timed by a clock of the program's. Its end must find a beginning.
void begin_unnamed_task() { push_region(RegionSource::itt, {}); }

void begin_timed_task(const IttDomain* domain, void* /*clock*/, std::uint64_t /*time*/, Id task, Id parent,
                      const TextHandle* name) {
  begin_task(domain, task, parent, name);
}

void end_task() { pop_region(RegionSource::itt); }

IttDomain* create_domain(const char* name) { return name == nullptr ? nullptr : &handles_of(name_in(name)).of_domain; }

TextHandle* create_text(const char* text) { return text == nullptr ? nullptr : &handles_of(name_in(text)).of_text; }

void pause_recording() { set_paused(true); }
void resume_recording() { set_paused(false); }

void* function_for(const Call& call) {
  const auto row = [](std::string_view name, auto* function) {
    return std::pair(name, reinterpret_cast<void*>(function));
  };
  const std::array controls{row("__itt_pause", pause_recording), row("__itt_resume", resume_recording),
                            row("__itt_detach", pause_recording)};
  const std::array tasks{row("__itt_domain_create", create_domain),
                         row("__itt_string_handle_create", create_text),
                         row("__itt_task_begin", begin_task),
                         row("__itt_task_begin_fn", begin_unnamed_task),
                         row("__itt_task_begin_ex", begin_timed_task),
                         row("__itt_task_begin_fn_ex", begin_unnamed_task),
                         row("__itt_task_end", end_task),
                         row("__itt_task_end_ex", end_task)};
  for (const auto& [name, function] : controls) {
    if (name == call.name) return function;
  }
  for (const auto& [name, function] : tasks) {
    if (name == call.name && recording_settings().frameworks_off == 0) return function;
  }
  return call.when_absent;
}

}  // namespace

void serve_itt(void* global) {
  const Global& itt = *static_cast<Global*>(global);
  for (const Call* call = itt.calls; call->name != nullptr; ++call) *call->pointer = function_for(*call);
  // An older ITT leaves those that were made before now for the collector to enable.
  for (IttDomain* domain = itt.domains; domain != nullptr; domain = domain->next) domain->is_enabled = 1;
}

}  // namespace memtrace::runtime::frameworks
