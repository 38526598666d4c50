// Where ranks' figures are put when they may not reach the job file: the hidden folder .memtrace.KEY.rescue beside it.
// Whoever reads the job file adds what is there, and whoever finishes it removes that.
#pragma once

#include <functional>

#include "share/lib/os/files.h"
#include "share/lib/os/process.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::job {

// The suffixes of its files.
constexpr std::string_view kOfAgents = ".danger";
constexpr std::string_view kOfLedgers = ".ledgers";
// The file in it that is held by whoever writes the rescue into the job file.
constexpr const char* kRescueLock = "lock";

fs::path rescue_folder(const fs::path& output, const std::string& key);

// One agent's place in its node's file, so that a large job makes few files. It has two halves, which are written in
// turn: a kill in the middle of one leaves the other.
class RescueSlot {
 public:
  static constexpr std::size_t kMostBytes = 28 << 10;  // of an update

  // `node` tells the job's folders apart, and `slot` their agents.
  RescueSlot(const wire::Launch& launch, const std::string& node, std::size_t slot);

  // False if it cannot be written.
  bool write(wire::Update brief, const std::string& host = os::host_name());

 private:
  wire::Launch launch_;
  fs::path file_;
  std::size_t slot_;
  std::size_t writes_ = 0;
};

// What a node's ledgers held. Throws std::exception.
void write_recovered(const fs::path& folder, int first_rank, const std::vector<wire::FromNode>& parts);

// Those of agents, then those of ledgers. None if the folder is not of the user whose the job file is.
std::vector<fs::path> rescue_files(const fs::path& output, const std::string& key);

// Calls `visit` with each part that is whole, while it returns true.
void read_rescue(const fs::path& file, const std::function<bool(const wire::FromNode&)>& visit);

// With its lock, if nothing else is left in it.
void remove_spent_rescue(const fs::path& output, const std::string& key);

}  // namespace memtrace::job
