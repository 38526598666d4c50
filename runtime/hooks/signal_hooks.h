// The hooks for calls that install a signal handler, which put it behind the relay of runtime/record/signals.h.
#pragma once

#include "runtime/hooks/next.h"
#include "runtime/record/overflow.h"
#include "runtime/record/signals.h"

namespace memtrace::runtime::hooks {

using SetHandler = sighandler_t (*)(int, sighandler_t);

inline int set_action(int number, const struct sigaction* action, struct sigaction* old) {
  resolve_next();
  const overflow::StepAside aside(number);
  return signals::install(next.sigaction, number, action, old);
}

// For the rare forms, whose handlers stay as they are given.
inline sighandler_t set_bare_handler(const SetHandler& real, int number, sighandler_t handler) {
  resolve_next();
  const overflow::StepAside aside(number);
  if (signals::could_interrupt(number, handler)) signals::always_mask();
  return signals::programs_handler(number, real(number, handler));
}

inline sighandler_t set_handler(const SetHandler& real, int number, sighandler_t handler) {
  if (!signals::can_relay(number, handler, SA_RESTART)) return set_bare_handler(real, number, handler);
  struct sigaction action {};
  struct sigaction old {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaddset(&action.sa_mask, number);
  return set_action(number, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

// It changes the flags that later calls of `signal` give, which only libc knows.
inline int set_interrupting(int number, int interrupts) {
  resolve_next();
  const overflow::StepAside aside(number);
  signals::always_mask();
  return next.siginterrupt(number, interrupts);
}

}  // namespace memtrace::runtime::hooks
