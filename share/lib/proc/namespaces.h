// A process in a container has other names for files, for itself and for its user than we have.
#pragma once

#include "share/lib/os/files.h"

namespace memtrace::proc {

// Ours, if we may not look at the process's.
fs::path root_of(std::int64_t pid);

// Where we can open a file that its `maps` names. That is a path under its root or, after a chroot, under ours.
fs::path mapped_file(std::int64_t pid, const fs::path& path);

// What its getpid and geteuid return. It must be our user's.
std::int64_t inner_pid(std::int64_t pid);
std::int64_t inner_uid(std::int64_t pid);

// The process itself comes first, and each parent before its children.
std::vector<std::int64_t> tree_of(std::int64_t pid);

// Our pid for the one that a namespace calls `inner`. In a namespace of its own, it must be in the tree of `ancestor`.
std::optional<std::int64_t> outer_pid(std::int64_t ancestor, std::uint64_t pid_namespace, std::int64_t inner);

}  // namespace memtrace::proc
