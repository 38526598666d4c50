// Programs that call memtrace.h or VTune's pause. Usage: annotated SCENARIO
#include <memtrace.h>

#include "scenario.h"

KEEP void read_mesh(size_t size) { touched(malloc(size), size); }  // line: mesh
KEEP void* make_scratch(void) { return touched(malloc(8 * MIB), 8 * MIB); }
KEEP void hidden(void) { escape(malloc(5000)); }
KEEP void* seen(void) { return escape(malloc(7000)); }

static void marks(char** arguments) {
  (void)arguments;
  read_mesh(MIB);
  void* scratch = make_scratch();
  memtrace_mark("setup");
  read_mesh(4 * MIB);
  free(scratch);
  memtrace_mark("solve: done");
  for (int step = 0; step < 1000; ++step) {
    read_mesh(1000);
    memtrace_mark("step");
  }
}

static void pauses(char** arguments) {
  (void)arguments;
  void* early = seen();
  memtrace_pause();
  hidden();
  free(early);
  memtrace_resume();
  seen();
}

static char* arena;
static size_t used;

KEEP void* take_from_pool(size_t size) {
  if (arena == NULL) arena = malloc(4 * MIB);
  memtrace_pool_alloc(arena + used, size);
  used += size;
  return arena + used - size;
}
KEEP void* make_node(void) { return escape(take_from_pool(100)); }
KEEP void* make_edge(void) { return escape(take_from_pool(300)); }

static void pool(char** arguments) {
  (void)arguments;
  for (int i = 0; i < 1000; ++i) {
    void* node = make_node();
    if (i % 4 == 0) memtrace_pool_free(node);
  }
  char* edges = arena + used;
  for (int i = 0; i < 1000; ++i) make_edge();
  memtrace_pool_reset(edges, 900 * 300);
}

// As the ITT library finds its collector.
static void itt(char** arguments) {
  (void)arguments;
  void* collector = dlopen(getenv("INTEL_LIBITTNOTIFY64"), RTLD_LAZY);
  ((void (*)(void))dlsym(collector, "__itt_pause"))();
  hidden();
  ((void (*)(void))dlsym(collector, "__itt_resume"))();
  seen();
}

SCENARIO_MAIN(SCENARIO(marks), SCENARIO(pauses), SCENARIO(pool), SCENARIO(itt))
