#include "launcher/run/typed_file.h"

#include <fmt/core.h>

#include <array>
#include <cstring>
#include <fstream>

#include "share/lib/text/printable.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {

// As a stream, since it may be a pipe.
std::string read_typed_file(const std::string& file) {
  constexpr std::size_t kMaxTypedBytes = 16 << 20;
  std::ifstream stream(file, std::ios::binary);
  std::string text;
  for (std::array<char, 4096> piece; stream && text.size() <= kMaxTypedBytes;)
    text.append(piece.data(), stream.read(piece.data(), piece.size()).gcount());
  if (!stream.is_open() || stream.bad() || text.size() > kMaxTypedBytes) {
    throw UserError(
        fmt::format("cannot read {}: {}", text::printable(file), std::strerror(text.empty() ? errno : EFBIG)),
        "name a text file of at most 16 MiB");
  }
  return text;
}

}  // namespace memtrace::cli
