// How leaders find the aggregator: a private file with its addresses and the job's key.
// It lies in the job's folder and, for other nodes and `memtrace ctl`, beside the output.
// With no shared folder, the shim carries it.
#pragma once

#include <optional>

#include "share/lib/job/job_folder.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::job {

void publish_rendezvous(const wire::Rendezvous& rendezvous, const wire::Launch& launch, const JobFolder& folder);
void withdraw_rendezvous(const wire::Launch& launch);

// The aggregator touches the file beside the output this often, as a sign of life. It writes it anew if the clean-up
// of an earlier run has taken it.
constexpr double kHeartbeatS = 1;
void touch_rendezvous(const wire::Rendezvous& rendezvous, const wire::Launch& launch);

// Until this run's aggregator has started, it may be that of a killed run with the same key. So if the node's
// own copy `had_no_answer`, the shared one is read again.
std::optional<wire::Rendezvous> find_rendezvous(const wire::Launch& launch, bool had_no_answer);

os::Descriptor open_rendezvous(const fs::path& path);
std::optional<wire::Rendezvous> read_rendezvous(const os::Descriptor& file, const std::string& key);
std::optional<wire::Rendezvous> read_rendezvous(const fs::path& path, const std::string& key);

// A hidden file of this job beside its output.
fs::path beside_output(const wire::Launch& launch, std::string_view suffix);
fs::path beside_output(const fs::path& output, const std::string& key, std::string_view suffix);

}  // namespace memtrace::job
