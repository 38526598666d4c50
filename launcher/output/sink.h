// Writes a result that the user asked for. It appears whole or not at all, and only then replaces an earlier one.
#pragma once

#include <functional>

#include "share/lib/os/descriptor.h"
#include "share/lib/os/files.h"

namespace memtrace::cli {

// Buffers what it is given. Throws UserError if that cannot be written.
class Sink {
 public:
  Sink(os::Descriptor file, std::string name) : file_(std::move(file)), name_(std::move(name)) {}

  void write(std::string_view bytes);
  void finish();

 private:
  void flush();

  os::Descriptor file_;
  std::string name_;
  std::string buffer_;
};

using Writer = std::function<void(Sink&)>;

// `-`, a pipe or a device is written to directly. A job file is never replaced.
void write_file(const fs::path& path, const Writer& writer);

// Throws what `write_file` would for that name, so that long work is not done in vain.
void require_place_for(const fs::path& path);

// The folder is made if need be, and its other files stay. A name may lie one folder deep.
using NamedWriters = std::vector<std::pair<std::string, Writer>>;
void write_folder(const fs::path& path, const NamedWriters& files);

}  // namespace memtrace::cli
