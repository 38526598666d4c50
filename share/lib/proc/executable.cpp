#include "share/lib/proc/executable.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <sstream>

#include "share/lib/os/descriptor.h"
#include "share/lib/os/root.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name for our own header
extern "C" [[gnu::visibility("hidden")]] const Elf64_Ehdr __ehdr_start;

namespace memtrace::proc {
namespace {

constexpr std::size_t kLongestLoaderName = 256;

std::string bytes_at(const os::Descriptor& file, std::uint64_t offset, std::size_t most) {
  std::string bytes(most, '\0');
  bytes.resize(std::max<ssize_t>(0, pread(file.get(), bytes.data(), most, static_cast<off_t>(offset))));
  return bytes;
}

std::optional<std::string> loader_of(const os::Descriptor& file, const Elf64_Ehdr& header) {
  for (std::size_t index = 0; index < header.e_phnum; ++index) {
    Elf64_Phdr segment{};
    if (pread(file.get(), &segment, sizeof segment, static_cast<off_t>(header.e_phoff + index * sizeof segment)) <= 0)
      break;
    if (segment.p_type == PT_INTERP)
      return bytes_at(file, segment.p_offset, std::min<std::size_t>(segment.p_filesz, kLongestLoaderName));
  }
  return std::nullopt;
}

// Nothing but a plain file is opened: a pipe or a device could notice.
os::Descriptor open_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) ? os::Descriptor::open(path, O_RDONLY) : os::Descriptor();
}

bool changes_user(const fs::path& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && (((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
                                              ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()));
}

}  // namespace

std::optional<Obstacle> obstacle_in(const fs::path& file, const fs::path& root) {
  fs::path path = file;
  if (const std::string start = bytes_at(open_program(path), 0, kLongestLoaderName); start.starts_with("#!")) {
    std::string interpreter;
    std::istringstream(start.substr(2)) >> interpreter;
    path = os::within(root, interpreter);
  }
  if (changes_user(path)) return Obstacle::setuid;
  const os::Descriptor program = open_program(path);
  Elf64_Ehdr header{};
  if (pread(program.get(), &header, sizeof header, 0) != sizeof header ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
    return std::nullopt;
  if (header.e_ident[EI_CLASS] != ELFCLASS64) return Obstacle::bits_32;
  if (header.e_machine != __ehdr_start.e_machine) return Obstacle::other_processor;
  const auto loader = loader_of(program, header);
  if (!loader) return Obstacle::static_program;
  return loader->find("ld-musl") != std::string::npos ? std::optional(Obstacle::musl) : std::nullopt;
}

std::optional<Obstacle> obstacle_of(std::int64_t pid) { return obstacle_in(fmt::format("/proc/{}/exe", pid)); }

}  // namespace memtrace::proc
