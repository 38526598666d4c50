#include "agent/watch/rank_switches.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/layout/rank_folder.h"
#include "share/lib/os/log.h"

namespace memtrace::agent {
namespace {

constexpr std::size_t kMaxPauses = 256;

}  // namespace

RankSwitches::RankSwitches(const wire::Launch& launch, const fs::path& folder, RankRecord& record,
                           std::list<ProcessWatch>& watches)
    : settings_file_(folder / layout::kSettingsFile),
      record_(record),
      watches_(watches),
      leased_(launch.attached()),
      paused_(launch.settings().start_paused()) {}

// The program can pause itself, so the main process's ledger has the last word.
void RankSwitches::follow(double now_s) {
  const double before_s = std::max<double>(last_reading_s_, record_.facts.start_s);
  const bool renews = leased_ && now_s >= next_lease_s_;
  if (renews) next_lease_s_ = now_s + 1;
  const std::uint32_t pauses_before = program_pauses_;
  for (ProcessWatch& watch : watches_) {
    if (watch.ledger() == nullptr) continue;
    if (renews) watch.ledger()->renew_lease(now_s + static_cast<double>(layout::kLeaseNs) * 1e-9);
    if (watch.id() == record_.facts.main_process) {
      paused_ = watch.header()->switches.paused != 0;
      program_pauses_ = watch.header()->pauses;
    }
    if (watch.header()->switches.stopped != 0) {
      record_.record_gap(GapKind::agent_suspended, "", before_s);
    }
  }
  std::vector<Pause>& pauses = record_.tables.pauses;
  if (paused_ && !pauses.empty() && pauses.back().to_s == last_reading_s_) {
    pauses.back().to_s = now_s;
  } else if (paused_ && pauses.size() < kMaxPauses) {
    pauses.push_back({before_s, now_s});
  } else if (program_pauses_ > pauses_before && pauses.size() < kMaxPauses) {
    // Too brief to be seen, so it has no length. One row stands for those near it, to leave room for long ones.
    const double near_s = std::max(0.5, (before_s - record_.facts.start_s) / 10);
    if (pauses.empty() || before_s > pauses.back().to_s + near_s) pauses.push_back({now_s, now_s});
  }
  last_reading_s_ = now_s;
}

void RankSwitches::set_for_new_processes(bool paused) const {
  const decltype(layout::RecordingSettings::paused) value = paused ? 1 : 0;
  const auto file = os::Descriptor::open(settings_file_, O_WRONLY);
  if (pwrite(file.get(), &value, sizeof value, offsetof(layout::RecordingSettings, paused)) < 0)
    os::log_debug("cannot change the settings");
}

void RankSwitches::set_paused(bool paused) {
  paused_ = paused;
  for (ProcessWatch& watch : watches_) {
    if (watch.ledger() != nullptr) watch.ledger()->set_paused(paused);
  }
}

void RankSwitches::stop() {
  for (ProcessWatch& watch : watches_) {
    if (watch.ledger() != nullptr) watch.ledger()->stop();
  }
}

}  // namespace memtrace::agent
