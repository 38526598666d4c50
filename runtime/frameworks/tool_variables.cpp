#include "runtime/frameworks/tool_variables.h"

#include <dlfcn.h>

#include <climits>

#include "runtime/bind/loaded_modules.h"
#include "runtime/bind/rebind.h"
#include "runtime/frameworks/kokkos.h"
#include "runtime/frameworks/nvtx.h"
#include "runtime/ledger/page_array.h"
#include "runtime/record/recording.h"
#include "runtime/start/agent_start.h"

namespace memtrace::runtime::frameworks {
namespace {

constexpr const char* kToolFile = "libmemtrace-tool.so";
constexpr const char* kNvtxVariable = "NVTX_INJECTION64_PATH";
constexpr const char* kKokkosVariable = "KOKKOS_TOOLS_LIBS";
constexpr const char* kOldKokkosVariable = "KOKKOS_PROFILE_LIBRARY";  // the only one before Kokkos 3.7

// Null if there is nothing to record into, or the file is missing.
const char* our_tool() {
  static std::array<char, PATH_MAX> path;
  if (recording_settings().frameworks_off != 0 || open_ledger() == nullptr) return nullptr;
  const OwnWork own_work;
  const bool is_there = installed_path(kToolFile, path) && access(path.data(), R_OK) == 0;
  return is_there && std::strchr(path.data(), ';') == nullptr ? path.data() : nullptr;
}

// The asker's other constants, which lie around the variable's name. Empty if that is no constant.
std::string_view constants_around(const char* variable, const LoadedModule& module) {
  constexpr std::uintptr_t kReach = 1 << 20;
  const auto address = reinterpret_cast<std::uintptr_t>(variable);
  const auto* segment = module.segment_at(address);
  if (segment == nullptr || (segment->p_flags & PF_W) != 0) return {};
  const std::uintptr_t start = module.bias + segment->p_vaddr;
  const std::uintptr_t from = address - std::min(address - start, kReach);
  return {reinterpret_cast<const char*>(from), std::min(address + kReach, start + segment->p_filesz) - from};
}

bool has(std::string_view bytes, std::string_view text) {
  return memmem(bytes.data(), bytes.size(), text.data(), text.size()) != nullptr;
}

// That wins over the variable or, before Kokkos 3.7, is an error unless it is the same.
bool has_tool_on_command_line() {
  const OwnWork own_work;
  const PageArray<char> words(128 << 10);
  const long size = kernel::read_file("/proc/self/cmdline", words.begin(), words.size());
  return size > 0 && has({words.begin(), static_cast<std::size_t>(size)}, "--kokkos-tools-lib");
}

[[gnu::noinline]] const char* answer_to_kokkos(const char* variable, const char* value) {
  const char* tool = our_tool();
  const LoadedModule asker = module_at(variable);
  // A tool reads the variable to find the next one in the list.
  if (tool == nullptr || asker.name == nullptr || definition_in(asker, "kokkosp_init_library") != nullptr) return value;
  const std::string_view constants = constants_around(variable, asker);
  if (!has(constants, "kokkosp_")) {
    if (has(constants, "Kokkos::initialize")) count_loss(layout::Loss::unknown_framework);
    return value;
  }
  const bool is_new = has(constants, kKokkosVariable);
  if (is_new && value == nullptr && std::strcmp(variable, kOldKokkosVariable) == 0) return nullptr;
  const char* users = is_new ? secure_getenv(kKokkosVariable) : nullptr;
  if (users == nullptr) users = secure_getenv(kOldKokkosVariable);
  if (!has_tool_on_command_line() && load_users_kokkos_tool(users)) return tool;
  count_loss(layout::Loss::kokkos_taken);
  return value;
}

// NVTX serves one tool, and the user's comes first.
[[gnu::noinline]] const char* answer_to_nvtx(const char* value) {
  return value != nullptr || first_to_define("InitializeInjectionNvtx2Preinject").name != nullptr ? value : our_tool();
}

}  // namespace

const char* answer_to(const char* variable, const char* value) {
  if (variable[0] != 'K' && variable[0] != 'N') return value;
  if (std::strcmp(variable, kNvtxVariable) == 0) return answer_to_nvtx(value);
  const bool is_kokkos = std::strcmp(variable, kKokkosVariable) == 0 || std::strcmp(variable, kOldKokkosVariable) == 0;
  return is_kokkos ? answer_to_kokkos(variable, value) : value;
}

void* tool_function(const char* name) {
  return std::string_view(name).starts_with("kokkosp_") ? kokkos_callback(name) : reinterpret_cast<void*>(serve_nvtx);
}

}  // namespace memtrace::runtime::frameworks
