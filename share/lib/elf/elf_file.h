// One module's file, opened through libdw, with its symbol table and any separate debug file.
#pragma once

#include <elfutils/libdwfl.h>

#include <memory>
#include <string>
#include <vector>

#include "share/lib/os/files.h"

namespace memtrace::elf {

// As the runtime makes it, in hexadecimal.
std::string module_id_of(Elf* elf);

class ElfFile {
 public:
  // Null unless the file is the module with this id: names from a rebuilt file would be wrong.
  static std::unique_ptr<ElfFile> open(const fs::path& path, const std::string& id,
                                       const std::vector<std::string>& search_dirs);

  // Null for an address outside every symbol's extent: the nearest name would be a guess.
  [[nodiscard]] const char* symbol_at(std::uint64_t address) const;

  // Null if there is no debug information. Add `shift` to an ELF address to look it up there.
  Dwarf* debug_info(std::uint64_t& shift) const;

  [[nodiscard]] bool links_fortran() const { return links_fortran_; }

 private:
  struct Extent {
    std::uint64_t start;
    std::uint64_t end;
    const char* name;
  };

  void read_symbols();

  std::string debug_path_;
  char* debug_path_text_ = nullptr;
  Dwfl_Callbacks callbacks_{};
  std::unique_ptr<Dwfl, decltype(&dwfl_end)> session_{nullptr, dwfl_end};
  Dwfl_Module* module_ = nullptr;
  GElf_Addr bias_ = 0;
  std::vector<Extent> symbols_;
  bool links_fortran_ = false;
};

}  // namespace memtrace::elf
