#include "runtime/bind/loaded_modules.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <array>
#include <cstring>

namespace memtrace::runtime {
namespace {

// The start of glibc's dl_find_object, declared here so that a build for an old glibc uses a new one.
struct FoundObject {
  std::uint64_t flags;
  const ElfW(Ehdr) * start;
  void* end;
  const link_map* map;
  std::array<std::uint64_t, 12> rest;
};
int (*find_object)(std::uintptr_t address, FoundObject* result) = nullptr;

LoadedModule search_with_lock(std::uintptr_t address) {
  struct Search {
    std::uintptr_t address;
    LoadedModule found;
  } search{address, {}};
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* data) {
        auto& wanted = *static_cast<Search*>(data);
        const LoadedModule module{info->dlpi_addr, info->dlpi_name, {info->dlpi_phdr, info->dlpi_phnum}};
        if (module.segment_at(wanted.address) == nullptr) return 0;
        wanted.found = module;
        return 1;
      },
      &search);
  return search.found;
}

}  // namespace

void forget_failed_lookup() { static_cast<void>(dlsym(RTLD_DEFAULT, "getpid")); }

void prepare_module_lookup() {
  find_object = reinterpret_cast<decltype(find_object)>(dlsym(RTLD_DEFAULT, "_dl_find_object"));
  forget_failed_lookup();
}

LoadedModule module_at(std::uintptr_t address) {
  if (find_object == nullptr) return search_with_lock(address);
  FoundObject object{};
  if (find_object(address, &object) != 0) return {};

  LoadedModule module{object.map->l_addr, object.map->l_name, {}};
  if (module.name[0] == '\0') {
    // An executable with gaps is reported segment by segment, so its header is not at `start`.
    module.segments = {reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  } else if (std::memcmp(object.start->e_ident, ELFMAG, SELFMAG) == 0) {
    const auto table = reinterpret_cast<std::uintptr_t>(object.start) + object.start->e_phoff;
    const std::size_t count = object.start->e_phnum;
    // Only the first page is sure to be mapped as it lies in the file.
    if (object.start->e_phoff + count * sizeof(ElfW(Phdr)) <= 4096) {
      module.segments = {reinterpret_cast<const ElfW(Phdr)*>(table), count};
    }
  }
  return module.segment_at(address) != nullptr ? module : search_with_lock(address);
}

}  // namespace memtrace::runtime
