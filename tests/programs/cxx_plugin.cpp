// C++ that a C program loads, whose destructors must still run when a stack unwinds.
#include <pthread.h>
#include <unistd.h>

#include <memory>
#include <stdexcept>

extern "C" {

int destructors_run = 0;

struct Counted {
  std::unique_ptr<int> memory = std::make_unique<int>();
  ~Counted() { ++destructors_run; }
};

void* throw_and_catch() {
  try {
    const Counted counted;
    throw std::runtime_error("thrown");
  } catch (const std::runtime_error&) {
    return &destructors_run;
  }
}

void* exit_thread() {
  const Counted counted;
  pthread_exit(nullptr);
}

void* wait_for_cancel() {
  const Counted counted;
  while (true) pause();
}

void* bound_new() { return reinterpret_cast<void*>(static_cast<void* (*)(std::size_t)>(::operator new)); }
}
