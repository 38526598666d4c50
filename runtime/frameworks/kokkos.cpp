#include "runtime/frameworks/kokkos.h"

#include <dlfcn.h>

#include <climits>

#include "runtime/bind/loaded_modules.h"
#include "runtime/ledger/join_text.h"
#include "runtime/record/framework_blocks.h"
#include "runtime/record/regions.h"
#include "runtime/record/session.h"

namespace memtrace::runtime::frameworks {
namespace {

// Of Kokkos's interface for tools, which are dates.
constexpr std::uint64_t kFirstKnownVersion = 20171029;
constexpr std::uint64_t kLastKnownVersion = 20240906;

struct Space {
  std::array<char, 64> name;
};

void* users_tool;
bool is_known = true;

struct {
  void (*start)(int, std::uint64_t, std::uint32_t, void*);
  void (*allocate)(Space, const char*, const void*, std::uint64_t);
  void (*deallocate)(Space, const char*, const void*, std::uint64_t);
  void (*push)(const char*);
  void (*pop)();
} users;

void start(int sequence, std::uint64_t version, std::uint32_t devices, void* facts) {
  is_known = version >= kFirstKnownVersion && version <= kLastKnownVersion;
  if (!is_known) count_loss(layout::Loss::unknown_framework);
  if (users.start != nullptr) users.start(sequence, version, devices, facts);
}

void allocate(Space space, const char* label, const void* block, std::uint64_t size) {
  if (is_known) {
    record_framework_block({"kokkos", {space.name.data(), strnlen(space.name.data(), space.name.size())}},
                           name_in(label), block, size, __builtin_return_address(0));
  }
  if (users.allocate != nullptr) users.allocate(space, label, block, size);
}

void deallocate(Space space, const char* label, const void* block, std::uint64_t size) {
  if (is_known) record_framework_free(block);
  if (users.deallocate != nullptr) users.deallocate(space, label, block, size);
}

void push(const char* name) {
  if (is_known) push_region(RegionSource::kokkos, name_in(name));
  if (users.push != nullptr) users.push(name);
}

void pop() {
  if (users.pop != nullptr) users.pop();
  if (is_known) pop_region(RegionSource::kokkos);
}

// The first setting, unless it is cleared, has Kokkos wait for every device at each push and pop.
void ask_for_no_fences(std::uint32_t count, bool* settings) {
  if (count > 0 && is_known) settings[0] = false;
}

}  // namespace

bool load_users_kokkos_tool(const char* libraries) {
  std::string_view list = libraries == nullptr ? "" : libraries;
  list.remove_prefix(std::min(list.find_first_not_of(';'), list.size()));
  std::array<char, PATH_MAX> first{};
  join_text(first, {std::string_view(list.data(), std::min(list.find(';'), list.size()))});
  users_tool = list.empty() ? nullptr : dlopen(first.data(), RTLD_NOW | RTLD_GLOBAL);
  forget_failed_lookup();
  return list.empty() || users_tool != nullptr;
}

void* kokkos_callback(const char* name) {
  void* theirs = users_tool == nullptr ? nullptr : dlsym(users_tool, name);
  forget_failed_lookup();
  void* found = theirs;
  const auto stand_before = [&]<typename Function>(std::string_view callback, Function* ours, Function*& next) {
    if (callback != name) return;
    next = reinterpret_cast<Function*>(theirs);
    found = reinterpret_cast<void*>(ours);
  };
  stand_before("kokkosp_init_library", start, users.start);
  stand_before("kokkosp_allocate_data", allocate, users.allocate);
  stand_before("kokkosp_deallocate_data", deallocate, users.deallocate);
  stand_before("kokkosp_push_profile_region", push, users.push);
  stand_before("kokkosp_pop_profile_region", pop, users.pop);
  const bool decides_fences = users_tool == nullptr && std::string_view(name) == "kokkosp_request_tool_settings";
  return decides_fences ? reinterpret_cast<void*>(ask_for_no_fences) : found;
}

}  // namespace memtrace::runtime::frameworks
