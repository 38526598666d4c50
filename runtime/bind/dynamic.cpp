#include "runtime/bind/dynamic.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace memtrace::runtime {
namespace {

const ElfW(Phdr) * segment_of_type(const LoadedModule& module, ElfW(Word) type) {
  for (const auto& segment : module.segments) {
    if (segment.p_type == type) return &segment;
  }
  return nullptr;
}

int protection_at(const LoadedModule& module, std::uintptr_t page, std::uintptr_t page_size, std::uintptr_t address) {
  const auto* relro = segment_of_type(module, PT_GNU_RELRO);
  if (relro != nullptr && address >= module.bias + relro->p_vaddr &&
      page + page_size <= module.bias + relro->p_vaddr + relro->p_memsz) {
    return PROT_READ;
  }
  const ElfW(Word) flags = module.segment_at(address)->p_flags;
  return PROT_READ | ((flags & PF_W) != 0 ? PROT_WRITE : 0) | ((flags & PF_X) != 0 ? PROT_EXEC : 0);
}

}  // namespace

std::uintptr_t dynamic_value(const LoadedModule& module, ElfW(Sxword) tag) {
  const auto* segment = segment_of_type(module, PT_DYNAMIC);
  if (segment == nullptr) return 0;
  for (const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(module.bias + segment->p_vaddr); entry->d_tag != DT_NULL;
       ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

bool write_words(const LoadedModule& module, std::span<const std::uintptr_t> addresses, std::uintptr_t value) {
  if (addresses.empty()) return true;
  const auto page_size = static_cast<std::uintptr_t>(getpagesize());
  const std::uintptr_t page = addresses.front() & ~(page_size - 1);
  const std::size_t length = addresses.back() + sizeof value - page;
  const int protection = protection_at(module, page, page_size, addresses.front());
  const bool read_only = (protection & PROT_WRITE) == 0;
  if (read_only && syscall(SYS_mprotect, page, length, protection | PROT_WRITE) != 0) return false;
  for (const std::uintptr_t address : addresses)
    __atomic_store_n(reinterpret_cast<std::uintptr_t*>(address), value, __ATOMIC_RELAXED);
  if (read_only) syscall(SYS_mprotect, page, length, protection);
  return true;
}

bool write_word(const LoadedModule& module, std::uintptr_t address, std::uintptr_t value) {
  return write_words(module, {&address, 1}, value);
}

}  // namespace memtrace::runtime
