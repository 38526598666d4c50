// Where a rank's full state waits while the aggregator cannot store it, for `memtrace merge` to pick up.
// That is a folder beside the output or, failing that, in the node's temporary folder.
#pragma once

#include <optional>

#include "share/lib/os/files.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::job {

constexpr std::string_view kSpoolSuffix = ".part";

fs::path spool_folder(const fs::path& parent, const std::string& key);

// A rank's state as a message that needs no other.
wire::FromNode part_of(const wire::Launch& launch, wire::Update full_state);

class Spool {
 public:
  explicit Spool(const wire::Launch& launch) : launch_(launch) {}

  void write(wire::Update full_state);
  void remove();

  // What to tell the user. Empty if another rank that shares the folder has told them.
  [[nodiscard]] std::string advice() const;

 private:
  const wire::Launch& launch_;
  std::optional<fs::path> file_;
  std::string problem_;
};

// Throws UserError.
wire::FromNode read_spool(const fs::path& file);

}  // namespace memtrace::job
