// The system calls that fail with EINTR at a mere stop.
#pragma once

#include <sys/syscall.h>

#include <algorithm>
#include <array>

namespace memtrace::agent::machine {

inline bool fails_at_a_stop(long number) {
  constexpr long kEpollPwait2 = 441;
  constexpr long kIoUringEnter = 426;
#ifdef SYS_epoll_wait
  if (number == SYS_epoll_wait) return true;
#endif
  constexpr std::array<long, 19> kFragile{
      SYS_epoll_pwait, kEpollPwait2, SYS_rt_sigtimedwait, SYS_semop,   SYS_semtimedop, SYS_io_getevents, kIoUringEnter,
      SYS_accept,      SYS_accept4,  SYS_recvfrom,        SYS_recvmsg, SYS_recvmmsg,   SYS_sendto,       SYS_sendmsg,
      SYS_sendmmsg,    SYS_read,     SYS_readv,           SYS_write,   SYS_writev};
  return std::ranges::count(kFragile, number) > 0;
}

}  // namespace memtrace::agent::machine
