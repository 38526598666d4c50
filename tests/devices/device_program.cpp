// Known uses of a device, built once for each vendor.
#include <dlfcn.h>

#include "../programs/scenario.h"
#include "vendor.h"

static char staging[1 << 20];

static int own_rank() {
  const char* rank = getenv("OMPI_COMM_WORLD_RANK");
  return rank == nullptr ? 0 : atoi(rank);
}

KEEP void known(char** arguments) {
  CHECK(open_device(arguments[0] == nullptr ? 0 : own_rank()));
  Buffer blocks[3];
  Buffer managed{};
  void* pinned = nullptr;
  for (Buffer& block : blocks) CHECK(ALLOCATE(&block, 8 * MIB));  // line: device
  CHECK(MANAGE(&managed, 4 * MIB));
  CHECK(PIN(&pinned, 2 * MIB));
  char* host = static_cast<char*>(escape(malloc(8192)));
  for (long step = 0; step < 10; ++step) CHECK(WRITE(blocks[0], step * 4096, host + 4096, 4096));  // line: write
  for (int step = 0; step < 5; ++step) CHECK(READ(staging, blocks[1], 7 * MIB, MIB));
  announce_and_wait(own_rank());
  CHECK(RELEASE(blocks[2]));
  free(host);
}

KEEP void leaks(char** arguments) {
  CHECK(open_device(0));
  for (int step = 0; step < 300; ++step) {
    Buffer block{};
    CHECK(ALLOCATE(&block, MIB));  // line: leak
    if (own_rank() != atoi(arguments[0])) CHECK(RELEASE(block));
    usleep(20000);
  }
}

// Holds the first number of MiB, and is refused the second.
KEEP void is_refused(char** arguments) {
  Buffer held{};
  Buffer more{};
  CHECK(open_device(0) && ALLOCATE(&held, atol(arguments[0]) * MIB));  // line: held
  announce_and_wait(own_rank());
  if (!ALLOCATE(&more, atol(arguments[1]) * MIB)) exit(1);  // line: refused
}

KEEP void pins_too_much(char** arguments) {
  void* pinned = nullptr;
  CHECK(open_device(0));
  if (!PIN(&pinned, atol(arguments[0]) * MIB)) exit(1);
}

KEEP void overruns(char** /*arguments*/) {
  Buffer small{};
  Buffer large{};
  CHECK(open_device(0) && ALLOCATE(&large, MIB));
  CHECK(ALLOCATE(&small, 4000));                                                 // line: small
  for (int step = 0; step < 3; ++step) (void)WRITE(small, 1000, staging, 3100);  // line: overrun
  char* host = static_cast<char*>(escape(malloc(1000)));                         // line: host
  CHECK(WRITE(large, 0, host + 500, 524));
  free(host);
#if !defined(WITH_OPENCL)  // there it would crash
  CHECK(RELEASE(small));
  (void)READ(staging, small, 16, 8);
#endif
}

KEEP void hangs(char** /*arguments*/) {
  Buffer block{};
  CHECK(open_device(0) && ALLOCATE(&block, MIB));  // line: stuck block
#if defined(WITH_OPENCL)
  cl_event never = clCreateUserEvent(context, nullptr);
  CHECK(clEnqueueBarrierWithWaitList(queue, 1, &never, nullptr) == 0);
#elif defined(__CUDACC__)
  CHECK(cudaLaunchHostFunc(
            nullptr, [](void*) { announce_and_wait(9); }, nullptr) == 0);
#else
  close(creat("stall", 0600));
#endif
  announce(own_rank());
  CHECK(READ(staging, block, 512, 4096));  // line: stuck
}

// Also uses and frees blocks from before an attach.
KEEP void runs_until_told(char** /*arguments*/) {
  Buffer early[2];
  CHECK(open_device(0) && ALLOCATE(&early[0], 64 * MIB) && ALLOCATE(&early[1], MIB));
  announce(own_rank());
  for (int step = 0; step < 10000 && access("go", F_OK) != 0; ++step) {
    Buffer block{};
    CHECK(ALLOCATE(&block, 65536));  // line: after
    CHECK(WRITE(early[0], 4096, staging, 4096));
    free(escape(malloc(4096)));
    usleep(10000);
  }
  CHECK(RELEASE(early[1]));
}

#if defined(WITH_OPENCL)
KEEP void special(char** /*arguments*/) {
  Buffer whole{};
  CHECK(open_device(0) && ALLOCATE(&whole, MIB));
  const cl_buffer_region region{4096, 8192};
  cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, nullptr);
  CHECK(clRetainMemObject(whole) == 0 && RELEASE(whole) && RELEASE(whole) && WRITE(part, 0, staging, 8192));
  const size_t corner[] = {0, 1, 0};
  const size_t rows[] = {100, 8, 1};
  clEnqueueReadBufferRect(queue, part, CL_TRUE, corner, corner, rows, 1024, 0, 0, 0, staging, 0, nullptr, nullptr);
  Buffer gone{};
  cl_int status = 0;
  CHECK(ALLOCATE(&gone, 2 * MIB) && RELEASE(gone));
  CHECK(clCreateBuffer(context, 0, 0, nullptr, &status) == nullptr && status == CL_INVALID_BUFFER_SIZE);
}
#elif defined(RESET)
KEEP void special(char** /*arguments*/) {
  Buffer block{};
  CHECK(open_device(0) && ALLOCATE(&block, MIB) && RESET());
}
#else
static void special(char** /*arguments*/) { exit(98); }
#endif

// Prints the last error after each step at which memtrace has questions for the driver.
KEEP void reads_errors(char** /*arguments*/) {
#if defined(LAST_ERROR)
  const auto after = [](bool succeeded) { dprintf(STDOUT_FILENO, "%d:%d ", succeeded, LAST_ERROR()); };
  Buffer block{};
  Buffer gone{};
  after(open_device(1));
  after(ALLOCATE(&block, MIB << 20));
  after(ALLOCATE(&gone, MIB) && RELEASE(gone));
  if (access("stall", F_OK) == 0) return;
  after(READ(staging, gone, 0, 8));
  after(!ALLOCATE(&block, MIB << 20) && READ(staging, gone, 0, 8));
#endif
}

// A profiler of the program's own comes after memtrace.
KEEP void profiles_itself(char** arguments) {
  Buffer block{};
  CHECK(open_device(0) && ALLOCATE(&block, MIB));
  using Listener = void (*)(void*, int, unsigned, const void*);
  void* cupti = dlopen(arguments[0], RTLD_NOW);
  CHECK(reinterpret_cast<int (*)()>(dlsym(cupti, "cuptiGetLastError"))() == 0);
  const auto subscribe = reinterpret_cast<int (*)(void**, Listener, void*)>(dlsym(cupti, "cuptiSubscribe"));
  void* subscriber = nullptr;
  CHECK(subscribe(
            &subscriber, [](void*, int, unsigned, const void*) {}, nullptr) == 0);
  CHECK(ALLOCATE(&block, MIB));
}

#if defined(__CUDACC__)
#include "cuda_allocators.cuh"
#elif defined(WITH_CUDA)
#include "cuda_calls.h"
#elif defined(WITH_HIP)
#include "hip_calls.h"
#elif defined(WITH_ASCEND)
#include "cann_calls.h"
#elif defined(WITH_LEVEL_ZERO)
#include "level_zero_calls.h"
#else
static void every_call(char** /*arguments*/) { exit(98); }
#endif

SCENARIO_MAIN(SCENARIO(known), SCENARIO(leaks), SCENARIO(is_refused), SCENARIO(pins_too_much), SCENARIO(overruns),
              SCENARIO(hangs), SCENARIO(runs_until_told), SCENARIO(special), SCENARIO(profiles_itself),
              SCENARIO(reads_errors), SCENARIO(every_call))
