#include "agent/holders/modules.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "agent/inject/machine.h"
#include "agent/symbols/demangle.h"
#include "runtime/layout/libraries.h"
#include "share/lib/os/files.h"
#include "share/lib/proc/areas.h"

namespace memtrace::agent::holders {
namespace {

LoadedFile::Role role_of(const std::string& name) {
  using Role = LoadedFile::Role;
  if (layout::kLibc.has_start_of(name)) return Role::libc;
  if (name.starts_with("libmemtrace")) return Role::memtrace;
  return layout::kAllocatorLibraries.has_start_of(name) ? Role::allocator : Role::library;
}

void read_segments(Elf* elf, LoadedFile& file) {
  std::size_t count = 0;
  elf_getphdrnum(elf, &count);
  for (std::size_t index = 0; index < count; ++index) {
    GElf_Phdr segment;
    if (gelf_getphdr(elf, static_cast<int>(index), &segment) == nullptr) continue;
    const Address alignment = std::max<Address>(segment.p_align, 1);
    if (segment.p_type == PT_TLS) {
      file.thread_local_bytes = (segment.p_memsz + alignment - 1) / alignment * alignment;
      file.thread_local_alignment = alignment;
    }
    if (segment.p_type != PT_LOAD) continue;
    const Span span{file.bias + segment.p_vaddr, file.bias + segment.p_vaddr + segment.p_memsz};
    file.segments.push_back(span);
    if ((segment.p_flags & PF_W) != 0) file.variables.push_back(span);
  }
}

}  // namespace

std::string LoadedFile::symbol_at(Address address) const {
  GElf_Off offset = 0;
  GElf_Sym symbol;
  const char* found = dwfl_module_addrinfo(module.handle, address, &offset, &symbol, nullptr, nullptr, nullptr);
  return found != nullptr && offset < symbol.st_size ? found : "";
}

std::string LoadedFile::name_at(Address address) const {
  const std::string symbol = symbol_at(address);
  return symbol.empty() ? fmt::format("{}+{:#x}", name, address - bias) : demangle(symbol, false);
}

Modules::Modules(int pid, const RemoteProcess& process) {
  std::set<std::string> with_code;  // any other file may be a device
  for (const proc::Area& area : proc::parse_areas(os::read_file(fmt::format("/proc/{}/maps", pid)).value_or(""))) {
    if (area.permissions[2] == 'x' && !area.path.starts_with("/dev/")) with_code.insert(area.path);
  }
  std::error_code ignored;
  const std::string program = fs::read_symlink(fmt::format("/proc/{}/exe", pid), ignored);
  for (const RemoteProcess::Module& module : process.modules()) {
    LoadedFile file{module, module.file_name()};
    Elf* elf = with_code.contains(module.path()) ? module.elf(file.bias) : nullptr;
    if (elf == nullptr) continue;
    file.role = module.path() == program ? LoadedFile::Role::program : role_of(file.name);
    read_segments(elf, file);
    Dwarf_Addr unused = 0;
    dwfl_module_eh_cfi(module.handle, &unused);  // now, so that no thread is kept waiting for it
    files_.push_back(std::move(file));
  }
}

const LoadedFile* Modules::at(Address address) const {
  const auto file = std::ranges::find_if(files_, [=](const LoadedFile& each) {
    return std::ranges::any_of(each.segments, [=](const Span& segment) { return segment.has(address); });
  });
  return file == files_.end() ? nullptr : &*file;
}

Span Modules::thread_locals(Address thread_pointer) const {
  constexpr Address kDescriptorBytes = 2304;
  constexpr Address kPadding = 64;
  if (thread_pointer == 0) return {};
  Address bytes = 0;
  for (const LoadedFile& file : files_) bytes += file.thread_local_bytes == 0 ? 0 : file.thread_local_bytes + kPadding;
  if (machine::kThreadLocalsLieAbove) return {thread_pointer - kDescriptorBytes, thread_pointer + kPadding + bytes};
  return {thread_pointer - std::min(bytes, thread_pointer), thread_pointer + kDescriptorBytes};
}

// The program's own lie nearest to the thread pointer. Above it, they follow two words of the loader's.
std::string Modules::thread_local_name(Address thread_pointer, Address address) const {
  const auto program = std::ranges::find(files_, LoadedFile::Role::program, &LoadedFile::role);
  if (program == files_.end()) return "";
  const Address first = machine::kThreadLocalsLieAbove
                            ? thread_pointer + std::max(2 * kWord, program->thread_local_alignment)
                            : thread_pointer - program->thread_local_bytes;
  const Address offset = address - first;
  for (int index = 1, count = dwfl_module_getsymtab(program->module.handle); index < count; ++index) {
    GElf_Sym symbol;
    GElf_Addr unused = 0;
    const char* name =
        dwfl_module_getsym_info(program->module.handle, index, &symbol, &unused, nullptr, nullptr, nullptr);
    if (name != nullptr && GELF_ST_TYPE(symbol.st_info) == STT_TLS &&
        Span{symbol.st_value, symbol.st_value + symbol.st_size}.has(offset))
      return demangle(name, false);
  }
  return "";
}

}  // namespace memtrace::agent::holders
