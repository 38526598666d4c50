#include "share/lib/elf/elf_file.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/layout/module_id.h"

namespace memtrace::elf {
namespace {

// Of several names for one function, the plainest: malloc, not __libc_malloc; MPI_Init, not PMPI_Init.
auto plainness(std::string_view name) {
  return std::tuple(name.starts_with("_Z") ? 0 : name.find_first_not_of('_'), name.size(), name);
}

std::string module_id_of(Elf* elf, std::uint64_t most_code) {
  std::size_t count = 0;
  std::size_t size = 0;
  const Elf64_Phdr* segments = elf64_getphdr(elf);
  const char* bytes = elf_rawfile(elf, &size);
  if (segments == nullptr || bytes == nullptr || elf_getphdrnum(elf, &count) != 0) return "";
  const std::span file(reinterpret_cast<const std::uint8_t*>(bytes), size);
  const auto read = [&](const layout::Segment& segment, std::size_t offset, std::size_t length) {
    const bool whole = segment.p_offset <= size && segment.p_filesz <= size - segment.p_offset;
    return whole ? file.subspan(segment.p_offset + offset, length) : file.first(0);
  };
  const layout::ModuleId id = layout::module_id({segments, count}, read, most_code);
  return fmt::format("{:02x}", fmt::join(std::span(id.bytes).first(id.size), ""));
}

}  // namespace

std::string module_id_of(Elf* elf) { return module_id_of(elf, layout::kMostHashedCode); }

std::unique_ptr<ElfFile> ElfFile::open(const fs::path& path, const std::string& id,
                                       const std::vector<std::string>& search_dirs) {
  if (std::error_code error; !fs::is_regular_file(path, error)) return nullptr;
  auto file = std::make_unique<ElfFile>();
  file->debug_path_ = fmt::format(":.debug:/usr/lib/debug:{}", fmt::join(search_dirs, ":"));
  file->debug_path_text_ = file->debug_path_.data();
  file->callbacks_.find_debuginfo = dwfl_standard_find_debuginfo;
  file->callbacks_.debuginfo_path = &file->debug_path_text_;
  file->session_.reset(dwfl_begin(&file->callbacks_));
  file->module_ = dwfl_report_elf(file->session_.get(), path.c_str(), path.c_str(), -1, 0, true);
  dwfl_report_end(file->session_.get(), nullptr, nullptr);
  Elf* elf = file->module_ == nullptr ? nullptr : dwfl_module_getelf(file->module_, &file->bias_);
  if (elf == nullptr || (module_id_of(elf) != id && module_id_of(elf, UINT64_MAX) != id)) return nullptr;
  file->read_symbols();
  return file;
}

// libdw's own lookup searches the whole table for each address.
void ElfFile::read_symbols() {
  const int count = dwfl_module_getsymtab(module_);
  for (int index = 1; index < count; ++index) {
    GElf_Sym symbol;
    GElf_Addr address = 0;
    const char* name = dwfl_module_getsym_info(module_, index, &symbol, &address, nullptr, nullptr, nullptr);
    if (name == nullptr || *name == '\0') continue;
    const std::string_view text = name;
    links_fortran_ = links_fortran_ || text.starts_with("_gfortran_") || text.starts_with("for_alloc");
    if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size == 0 || symbol.st_shndx == SHN_UNDEF) continue;
    symbols_.push_back({address - bias_, address - bias_ + symbol.st_size, name});
  }
  std::ranges::sort(symbols_, [](const Extent& a, const Extent& b) {
    return a.start != b.start ? a.start < b.start : plainness(a.name) < plainness(b.name);
  });
  const auto same_start = [](const Extent& a, const Extent& b) { return a.start == b.start; };
  symbols_.erase(std::unique(symbols_.begin(), symbols_.end(), same_start), symbols_.end());
}

const char* ElfFile::symbol_at(std::uint64_t address) const {
  const auto after = std::ranges::upper_bound(symbols_, address, {}, &Extent::start);
  return after != symbols_.begin() && address < (after - 1)->end ? (after - 1)->name : nullptr;
}

Dwarf* ElfFile::debug_info(std::uint64_t& shift) const {
  Dwarf_Addr debug_bias = 0;
  Dwarf* dwarf = dwfl_module_getdwarf(module_, &debug_bias);
  shift = bias_ - debug_bias;
  return dwarf;
}

}  // namespace memtrace::elf
