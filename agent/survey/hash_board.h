// Where a node's agents post their samples' hashes, so that each reads an array in full only if another rank may hold
// the same. It takes no lock: a post that is lost only puts that reading off.
#pragma once

#include "share/lib/os/descriptor.h"

namespace memtrace::agent {

class HashBoard {
 public:
  HashBoard(std::filesystem::path file, int rank) : path_(std::move(file)), rank_(rank) {}

  // Whether another rank has posted it too.
  bool post(std::int64_t hash, std::int64_t size);

 private:
  std::filesystem::path path_;
  int rank_;
  os::Descriptor file_;
};

}  // namespace memtrace::agent
