// How much memtrace will be able to say of one program.
#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstring>

#include "launcher/doctor/checks.h"
#include "share/lib/elf/elf_file.h"
#include "share/lib/os/descriptor.h"
#include "share/lib/os/search_path.h"
#include "share/lib/proc/executable.h"

namespace memtrace::cli {
namespace {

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
  return check_program_file(path, path, "/");
}

Diagnosis check_program_file(const std::string& path, const fs::path& place, const fs::path& root) {
  const auto file = os::Descriptor::open(place, O_RDONLY | O_NONBLOCK);
  if (!file)
    return {Diagnosis::fault, fmt::format("cannot read {}: {}", path, std::strerror(errno)),
            "name a program or a library"};
  if (std::string start(2, ' '); pread(file.get(), start.data(), start.size(), 0) == 2 && start == "#!")
    return {Diagnosis::note, path + " is a script, and memtrace follows what it starts",
            "check those programs instead"};

  const bool is_library = place.filename().string().find(".so") != std::string::npos;
  if (const auto obstacle = proc::obstacle_in(place, root);
      obstacle && !(is_library && obstacle == Obstacle::static_program)) {
    return {Diagnosis::fault,
            fmt::format("{} {}, so only its resident memory is seen", path, facts_of(*obstacle).state),
            facts_of(*obstacle).remedy};
  }

  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file.get(), ELF_C_READ_MMAP, nullptr), elf_end);
  const auto module = elf && elf64_getehdr(elf.get()) != nullptr
                          ? elf::ElfFile::open(place, elf::module_id_of(elf.get()), {root / "usr/lib/debug"})
                          : nullptr;
  if (!module) return {Diagnosis::fault, path + " is not a 64-bit ELF file", "name a 64-bit program or library"};

  if (std::uint64_t shift = 0; module->debug_info(shift) != nullptr)
    return {Diagnosis::ok, path + " has debug information, so sites will have files and lines"};
  return {Diagnosis::fault,
          path + (has_symbol_table(elf.get()) ? " has no debug information, so sites will have names but no lines"
                                              : " is stripped, so most sites will have neither names nor lines"),
          "build it with -g, or give the folder of its debug file with --search-dir"};
}

}  // namespace memtrace::cli
