#include "runtime/mpi/wrappers.h"

#include <sys/statvfs.h>

#include <atomic>
#include <cstring>

#include "runtime/bind/loaded_modules.h"
#include "runtime/bind/rebind.h"
#include "runtime/mpi/lifecycle.h"
#include "runtime/mpi/object_calls.h"
#include "runtime/record/failures.h"
#include "runtime/record/objects.h"
#include "runtime/record/session.h"

namespace memtrace::runtime {
namespace {

using Word = std::uintptr_t;
template <std::size_t>
using Argument = Word;

enum Row : std::uint8_t {
#define MEMTRACE_ROW(name, ...) name,
  MEMTRACE_MPI_OBJECT_CALLS(MEMTRACE_ROW) MEMTRACE_MPI_4_OBJECT_CALLS(MEMTRACE_ROW) Pcontrol,
#undef MEMTRACE_ROW
  Session_init,  // from here on, a preloaded runtime exports them
  Finalize,
  kRows
};

std::array<void*, kRows> real;
LoadedMpi wrapped;
std::size_t wrapped_rows = 0;
std::array<void*, 4> predefined;
std::atomic<bool> threads_share_mpi;

// Integer handles are consecutive, and are spread as addresses are, for the filter's sake.
Word key_of(std::uint32_t handle) { return Word{handle} << 5; }
Word key_of(Word handle) { return handle; }

// Of the variable that holds a handle. It is odd, as no handle's key is.
Word key_aside(const void* variable) { return reinterpret_cast<Word>(variable) << 3 | 1; }

bool takes_integer_handle(Row row) {
  return wrapped.known->handles.are_integers && row != File_open && row != File_close && row != Alloc_mem;
}

// 0 for a handle that nobody owns.
Word key_at(Row row, Word place) {
  const Word least_owned = wrapped.known->handles.least_owned;
  if (takes_integer_handle(row)) {
    const std::uint32_t handle = *reinterpret_cast<std::uint32_t*>(place);
    return handle >= least_owned ? key_of(handle) : 0;
  }
  if (!wrapped.known->handles.are_integers && *reinterpret_cast<Word*>(place) < least_owned) return 0;
  void* const handle = *reinterpret_cast<void**>(place);
  return std::ranges::count(predefined, handle) != 0 ? 0 : reinterpret_cast<Word>(handle);
}

// MPI makes objects for its own use through these same calls, and ends them through others.
bool is_mpi_itself(void* caller) {
  const char* path = module_at(caller).name;
  if (path == nullptr) return false;
  const char* slash = std::strrchr(path, '/');
  const char* name = slash == nullptr ? path : slash + 1;
  return wrapped.known->files.has_start_of(name) || wrapped.known->own_modules.has_start_of(name);
}

[[gnu::noinline]] void note_made(Row row, Word place, float weight, void* caller) {
  const Word key = key_at(row, place);
  if (weight == 0 || key == 0 || is_mpi_itself(caller)) return;
  record_handle(key, weight, real[row], caller);
  if (layout::Header* header = ledger_header()) header->max_communicators = wrapped.known->communicators;
}

// Before the call, since MPI aborts the job when the window does not fit.
[[gnu::noinline]] void check_shm_room(Row row, Word size, void* caller) {
  struct statvfs shm {};
  if (statvfs("/dev/shm", &shm) != 0 || shm.f_blocks == 0 || size <= shm.f_bavail * shm.f_frsize) return;
  record_failure(MemoryKind::shared, "MPI_Win_allocate_shared", size, ENOSPC, caller, real[row]);
}

template <typename... Words>
[[gnu::noinline]] int make(Row row, float weight, std::size_t place, void* caller, Words... words) {
  const int result = reinterpret_cast<int (*)(Words...)>(real[row])(words...);
  if (result == 0) note_made(row, std::array{words...}[place], weight, caller);
  return result;
}

// Only the call tells which handles end, and by then another thread may have been given one of them anew. So their
// records wait aside meanwhile.
template <typename Handle, typename... Words>
[[gnu::noinline]] int end(Row row, std::span<const Handle> handles, Words... words) {
  std::array<Handle, 64> few;
  const PageArray<Handle> many = handles.size() > few.size() ? PageArray<Handle>(handles.size()) : PageArray<Handle>();
  Handle* before = many.size() != 0 ? many.begin() : few.data();
  if (many.size() == 0) handles = handles.first(std::min(handles.size(), few.size()));
  std::ranges::copy(handles, before);
  const bool sets_aside = threads_share_mpi;
  if (sets_aside) {
    for (const Handle& handle : handles) move_handle_record(key_of(handle), key_aside(&handle));
  }
  const int result = reinterpret_cast<int (*)(Words...)>(real[row])(words...);
  for (std::size_t i = 0; i < handles.size(); ++i) {
    if (handles[i] != before[i]) {
      record_handle_release(sets_aside ? key_aside(&handles[i]) : key_of(before[i]));
    } else if (sets_aside) {
      move_handle_record(key_aside(&handles[i]), key_of(before[i]));
    }
  }
  return result;
}

// Unless it has something to record, it only tests and jumps.
template <Row kRow, MpiRole kRole, typename Handle, typename... Words>
int wrapper(Words... words) {
  constexpr std::size_t kLast = sizeof...(Words) - 1;
  const std::array all{words...};
  if constexpr (kRole == MpiRole::starts) {
    if (!skips_request()) [[unlikely]]
      return make(kRow, weigh_request(), kLast, __builtin_return_address(0), words...);
  } else if constexpr (kRole == MpiRole::ends || kRole == MpiRole::ends_some) {
    const auto* first = reinterpret_cast<const Handle*>(all[kRole == MpiRole::ends ? 0 : 1]);
    const int count = first == nullptr ? 0 : kRole == MpiRole::ends ? 1 : static_cast<int>(all[0]);
    for (int i = 0; i < count; ++i) {
      if (filters[BlockSet::handles].first_passes(key_of(first[i]))) [[unlikely]]
        return end(kRow, std::span(first, count), words...);
    }
  } else if constexpr (kRole == MpiRole::ends_by_value) {
    record_handle_release(all[0]);
  } else {
    if (kRole == MpiRole::makes_in_shm) check_shm_room(kRow, all[0], __builtin_return_address(0));
    return make(kRow, 1, kLast - (kRole == MpiRole::makes_before_last ? 1 : 0), __builtin_return_address(0), words...);
  }
  return reinterpret_cast<int (*)(Words...)>(real[kRow])(words...);
}

template <Row kRow, MpiRole kRole, std::size_t... kIndexes>
void* wrapper_of(std::index_sequence<kIndexes...> /*arguments*/) {
  if constexpr (kRole == MpiRole::ends || kRole == MpiRole::ends_some) {
    if (takes_integer_handle(kRow))
      return reinterpret_cast<void*>(&wrapper<kRow, kRole, std::uint32_t, Argument<kIndexes>...>);
  }
  return reinterpret_cast<void*>(&wrapper<kRow, kRole, Word, Argument<kIndexes>...>);
}

// MPI's own does nothing with the further arguments.
int control(int level) {
  if (level == 0 || level == 1) set_paused(level == 0);
  return reinterpret_cast<int (*)(int, ...)>(real[Pcontrol])(level);
}

int start_session(Word info, Word handler, void* session) {
  return hooks::session_init_through(real[Session_init], __builtin_return_address(0), info, handler, session);
}

int finalize() { return hooks::finalize_through(real[Finalize], __builtin_return_address(0)); }

struct Wrapped {
  const char* name;  // without its first letter, the name that programs call
  void* wrapper;
};

std::array<Wrapped, kRows> all_wrappers() {
#define MEMTRACE_WRAP(name, count, role) \
  {"PMPI_" #name, wrapper_of<name, MpiRole::role>(std::make_index_sequence<count>())},
  return {{MEMTRACE_MPI_OBJECT_CALLS(MEMTRACE_WRAP)
               MEMTRACE_MPI_4_OBJECT_CALLS(MEMTRACE_WRAP){"PMPI_Pcontrol", reinterpret_cast<void*>(control)},
           {"PMPI_Session_init", reinterpret_cast<void*>(start_session)},
           {"PMPI_Finalize", reinterpret_cast<void*>(finalize)}}};
#undef MEMTRACE_WRAP
}

void swap_all(bool wrapping) {
  std::array<Swap, kRows> swaps{};
  std::size_t count = 0;
  const auto wrappers = all_wrappers();
  for (std::size_t row = 0; row < wrapped_rows; ++row) {
    const auto [name, ours] = wrappers[row];
    if (wrapping) real[row] = definition_in(wrapped.module, name);
    if (real[row] == nullptr) continue;
    swaps[count] = wrapping ? Swap{real[row], ours} : Swap{ours, real[row]};
    for (const char* either : {name, name + 1}) redefine(wrapped.module, either, swaps[count]);
    ++count;
  }
  rebind_imports(std::span(swaps).first(count));
}

}  // namespace

void wrap_mpi(const LoadedMpi& mpi, bool finalize) {
  if (mpi.known == nullptr && mpi.module.name != nullptr) count_loss(layout::Loss::unknown_mpi);
  if (mpi.known == nullptr || wrapped_rows != 0) return;
  wrapped = mpi;
  threads_share_mpi = mpi.may_run_in_several_threads();
  wrapped_rows = finalize ? kRows : Session_init;
  std::ranges::transform(mpi.known->handles.predefined, predefined.begin(),
                         [&](const char* name) { return name == nullptr ? nullptr : mpi.variable(name); });
  swap_all(true);
}

void note_session(void* function, void* session, void* caller) {
  if (wrapped_rows == 0) return;
  threads_share_mpi = true;  // each session has a level of its own
  real[Session_init] = function;
  note_made(Session_init, reinterpret_cast<Word>(session), 1, caller);
}

void unwrap_mpi() {
  if (wrapped_rows != 0) swap_all(false);
  wrapped_rows = 0;
}

}  // namespace memtrace::runtime
