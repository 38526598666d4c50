// A running process's global and module variables: those that point to its large blocks, and those that are large.
#pragma once

#include <map>

#include "agent/account/static_data.h"
#include "agent/ledger/ledger_reader.h"
#include "agent/survey/private_pages.h"

namespace memtrace::agent {

class Variables {
 public:
  struct Large {
    Extent extent;
    std::string name;
    std::string module;
  };

  // Finds the modules that are loaded now.
  void find_modules(const proc::ProcessProbe& process, std::int64_t pid);
  [[nodiscard]] const std::vector<Large>& large() const { return large_; }

  // Goes through the modules' data for pointers to the blocks, which are sorted. It takes some milliseconds.
  void find_pointers(const PrivatePages& pages, std::span<const PlacedBlock> blocks);

  // For each block, the variable that points to it now, of those that were ever found. Empty if none does.
  [[nodiscard]] std::vector<std::string> names_of(const PrivatePages& pages, std::span<const PlacedBlock> blocks) const;

 private:
  struct ModuleData {
    std::string path;
    std::uint64_t base = 0;
    std::vector<Extent> small_variables{};
  };
  void add_module(const std::string& path, std::uint64_t inode, std::uint64_t base, Extent data);

  fs::path root_;
  StaticDataCache static_data_;
  std::vector<ModuleData> modules_;
  std::vector<Large> large_;
  std::map<std::uint64_t, std::string> pointers_;  // by address; without a name if no symbol covers it
};

}  // namespace memtrace::agent
