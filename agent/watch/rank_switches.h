// Pauses, resumes and stops the recording in a rank's processes, keeps an attach's lease, and tables the pauses.
#pragma once

#include <list>

#include "agent/watch/process_watch.h"
#include "share/lib/os/files.h"

namespace memtrace::agent {

class RankSwitches {
 public:
  RankSwitches(const wire::Launch& launch, const fs::path& folder, RankRecord& record,
               std::list<ProcessWatch>& watches);

  // After each reading.
  void follow(double now_s);

  // Call the first before looking for new ledgers, and the second after, so that no process is missed.
  void set_for_new_processes(bool paused) const;
  void set_paused(bool paused);
  void refuse_new_processes() const { os::discard(settings_file_); }
  void stop();

  [[nodiscard]] bool is_paused() const { return paused_; }

 private:
  fs::path settings_file_;
  RankRecord& record_;
  std::list<ProcessWatch>& watches_;
  bool leased_;
  bool paused_;
  std::uint32_t program_pauses_ = 0;
  double next_lease_s_ = 0;
  double last_reading_s_ = 0;
};

}  // namespace memtrace::agent
