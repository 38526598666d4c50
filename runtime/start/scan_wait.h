// With --holders, keeps an ending process as it is until its agent has scanned it.
#pragma once

namespace memtrace::runtime {

// Has the calling thread wait as it enters `exit`, before destructors let go of what globals hold.
void wait_for_scan_at_exit();

// Returns at once unless the agent wants a scan.
void wait_for_scan();

}  // namespace memtrace::runtime
