// How much memtrace will be able to say of one program.
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "launcher/doctor/checks.h"
#include "share/lib/elf/elf_file.h"
#include "share/lib/os/descriptor.h"
#include "share/lib/os/search_path.h"

namespace memtrace::cli {
namespace {

bool has_loader(Elf* elf) {
  std::size_t count = 0;
  const Elf64_Phdr* segments = elf64_getphdr(elf);
  return segments != nullptr && elf_getphdrnum(elf, &count) == 0 &&
         std::ranges::count(std::span(segments, count), Elf64_Word{PT_INTERP}, &Elf64_Phdr::p_type) != 0;
}

bool has_symbol_table(Elf* elf) {
  for (Elf_Scn* section = elf_nextscn(elf, nullptr); section != nullptr; section = elf_nextscn(elf, section)) {
    const Elf64_Shdr* header = elf64_getshdr(section);
    if (header != nullptr && header->sh_type == SHT_SYMTAB) return true;
  }
  return false;
}

}  // namespace

Diagnosis check_program(const std::string& name) {
  const std::string path = os::find_program(name).value_or(name);
  const auto file = os::Descriptor::open(path, O_RDONLY | O_NONBLOCK);
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0)
    return {Diagnosis::fault, fmt::format("cannot read {}: {}", path, std::strerror(errno)),
            "name a program or a library"};
  if (std::string start(2, ' '); pread(file.get(), start.data(), start.size(), 0) == 2 && start == "#!")
    return {Diagnosis::note, path + " is a script, and memtrace follows what it starts",
            "check those programs instead"};

  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file.get(), ELF_C_READ_MMAP, nullptr), elf_end);
  const auto module =
      elf && elf64_getehdr(elf.get()) != nullptr ? elf::ElfFile::open(path, elf::module_id_of(elf.get()), {}) : nullptr;
  if (!module) return {Diagnosis::fault, path + " is not a 64-bit ELF file", "name a 64-bit program or library"};

  const bool is_library = fs::path(path).filename().string().find(".so") != std::string::npos;
  if (!is_library && !has_loader(elf.get()))
    return {Diagnosis::fault, path + " is statically linked, so only its resident memory is seen",
            "link it dynamically"};
  if ((status.st_mode & (S_ISUID | S_ISGID)) != 0)
    return {Diagnosis::fault, path + " is setuid or setgid, so only its resident memory is seen",
            "profile a plain copy of it"};
  if (std::uint64_t shift = 0; module->debug_info(shift) != nullptr)
    return {Diagnosis::ok, path + " has debug information, so sites will have files and lines"};
  return {Diagnosis::fault,
          path + (has_symbol_table(elf.get()) ? " has no debug information, so sites will have names but no lines"
                                              : " is stripped, so most sites will have neither names nor lines"),
          "build it with -g, or give the folder of its debug file with --search-dir"};
}

}  // namespace memtrace::cli
