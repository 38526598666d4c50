// The variables of a module, from its symbol table.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "share/lib/os/files.h"

namespace memtrace::agent {

// Addresses count from the start of the module's first mapping.
struct StaticData {
  struct Variable {
    std::uint64_t start;
    std::uint64_t end;
    std::string name;
  };
  std::uint64_t end = 0;  // of its last segment; 0 if the file cannot be read
  std::vector<Variable> variables;
};

// Reads each file once.
class StaticDataCache {
 public:
  // `root` is that of the process that maps it.
  const StaticData& of(const fs::path& root, const std::string& path, std::uint64_t inode);

 private:
  std::map<std::pair<std::string, std::uint64_t>, StaticData> known_;
};

// Gives each of these addresses the name of the variable that covers it, however small that is.
void name_variables(const fs::path& root, const std::string& path, std::map<std::uint64_t, std::string>& names);

}  // namespace memtrace::agent
