// Whole small files, and private folders.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace memtrace {
namespace fs = std::filesystem;
}

namespace memtrace::os {

std::optional<std::string> read_file(const fs::path& path, std::size_t limit = 1 << 26);

// A reader sees the old file or the new one, which is private. Throws std::system_error.
void replace_file(const fs::path& path, std::string_view bytes);

// True for the one caller that made the file.
bool create_marker(const fs::path& path);

// Makes the folder if need be, and throws unless it is this user's alone.
fs::path private_folder(fs::path path);

// Sorted. Empty if the folder cannot be read.
std::vector<std::string> names_in(const fs::path& folder);

// NFS remembers for up to a minute which file a name led to, or that it led to none. This makes it ask again.
void refresh_names_beside(const fs::path& file);

// Removes a file or a tree, if it can.
void discard(const fs::path& path);

// A file of this installation, such as "lib/libmemtrace.so".
fs::path installed(const fs::path& relative);

}  // namespace memtrace::os
