#include "agent/account/static_data.h"

#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include <algorithm>
#include <memory>

#include "agent/symbols/demangle.h"
#include "share/lib/os/descriptor.h"

namespace memtrace::agent {
namespace {

constexpr std::uint64_t kLeastVariable = 256 << 10;
constexpr std::size_t kMostVariables = 256;
constexpr std::size_t kLongestName = 200;

// The full table, or else that of the exported symbols.
Elf_Scn* symbol_table(Elf* elf, GElf_Shdr& header) {
  Elf_Scn* best = nullptr;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr each;
    if (gelf_getshdr(section, &each) == nullptr) continue;
    if (each.sh_type == SHT_SYMTAB || (each.sh_type == SHT_DYNSYM && best == nullptr))
      std::tie(best, header) = std::tie(section, each);
  }
  return best;
}

struct ModuleFile {
  ModuleFile(const fs::path& root, const std::string& path)
      : file(os::Descriptor::open(root / fs::path(path).relative_path(), O_RDONLY | O_NONBLOCK)) {
    elf_version(EV_CURRENT);
    elf.reset(elf_begin(file.get(), ELF_C_READ_MMAP, nullptr));
    GElf_Phdr segment;
    for (int index = 0; gelf_getphdr(elf.get(), index, &segment) != nullptr; ++index) {
      if (segment.p_type != PT_LOAD) continue;
      base = std::min<std::uint64_t>(base, segment.p_vaddr / getpagesize() * getpagesize());
      end = segment.p_vaddr + segment.p_memsz - base;
      writable += (segment.p_flags & PF_W) != 0 ? segment.p_memsz : 0;
    }
  }

  // Those of which `is_wanted` says so, given their start and end.
  std::vector<StaticData::Variable> variables(auto is_wanted) const {
    std::vector<StaticData::Variable> found;
    GElf_Shdr header{};
    Elf_Data* symbols = elf_getdata(symbol_table(elf.get(), header), nullptr);
    GElf_Sym symbol;
    for (int index = 1; gelf_getsym(symbols, index, &symbol) != nullptr; ++index) {
      const std::uint64_t start = symbol.st_value - base;
      if (GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_shndx == SHN_UNDEF ||
          !is_wanted(start, start + symbol.st_size))
        continue;
      if (const char* name = elf_strptr(elf.get(), header.sh_link, symbol.st_name))
        found.push_back({start, start + symbol.st_size, demangle(name, true).substr(0, kLongestName)});
    }
    return found;
  }

  os::Descriptor file;
  std::unique_ptr<Elf, decltype(&elf_end)> elf{nullptr, elf_end};
  std::uint64_t base = UINT64_MAX;
  std::uint64_t end = 0;
  std::uint64_t writable = 0;
};

StaticData read_static_data(const ModuleFile& file) {
  StaticData data{file.end, {}};
  if (file.writable < kLeastVariable) return data;
  data.variables = file.variables([](std::uint64_t start, std::uint64_t end) { return end - start >= kLeastVariable; });
  const auto size = [](const StaticData::Variable& each) { return std::pair(each.end - each.start, each.start); };
  std::ranges::stable_sort(data.variables, std::greater(), size);
  const auto is_alias = [&](const auto& a, const auto& b) { return size(a) == size(b); };
  data.variables.erase(std::unique(data.variables.begin(), data.variables.end(), is_alias), data.variables.end());
  data.variables.resize(std::min(data.variables.size(), kMostVariables));
  return data;
}

}  // namespace

const StaticData& StaticDataCache::of(const fs::path& root, const std::string& path, std::uint64_t inode) {
  const auto [entry, is_new] = known_.try_emplace({path, inode});
  if (is_new) entry->second = read_static_data({root, path});
  return entry->second;
}

void name_variables(const fs::path& root, const std::string& path, std::map<std::uint64_t, std::string>& names) {
  const auto covers_one = [&](std::uint64_t start, std::uint64_t end) {
    const auto first = names.lower_bound(start);
    return first != names.end() && first->first < end;
  };
  for (const auto& [start, end, name] : ModuleFile(root, path).variables(covers_one)) {
    for (auto each = names.lower_bound(start); each != names.end() && each->first < end; ++each) each->second = name;
  }
}

}  // namespace memtrace::agent
