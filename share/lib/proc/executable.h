// What a program's file says of whether the runtime can work in it.
#pragma once

#include "share/lib/os/files.h"
#include "share/lib/profile/obstacles.h"

namespace memtrace::proc {

// Null if there is none, or the file cannot be read. A script is judged by its interpreter, which is under `root`.
std::optional<Obstacle> obstacle_in(const fs::path& file, const fs::path& root = "/");

// Of the program that a process runs.
std::optional<Obstacle> obstacle_of(std::int64_t pid);

// Whether the loader of such a program complains of our library.
constexpr bool is_for_another_machine(std::optional<Obstacle> obstacle) {
  return obstacle == Obstacle::bits_32 || obstacle == Obstacle::other_processor;
}

}  // namespace memtrace::proc
