// Tells a stack overflow from other segmentation faults. Only a handler can, as nothing outlives the thread to say
// where it was. Ours takes a look, puts the program's own action back, and lets the fault happen again. So the
// program's handler, its end and its core dump are the kernel's doing, as they are without us.
#pragma once

namespace memtrace::runtime::overflow {

// Call once, on the main thread.
void watch();

// While one lives, the kernel has the program's own action for that signal, to be read or replaced.
class StepAside {
 public:
  explicit StepAside(int signal);
  StepAside(const StepAside&) = delete;
  StepAside& operator=(const StepAside&) = delete;
  ~StepAside();

 private:
  bool is_ours_;
};

}  // namespace memtrace::runtime::overflow
