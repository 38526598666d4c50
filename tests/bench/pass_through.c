// An interposer that only passes each call on: the least that any preloaded profiler can cost.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>
#include <stdlib.h>

static void* first_malloc(size_t size);
static void first_free(void* block);
static void* (*next_malloc)(size_t) = first_malloc;
static void (*next_free)(void*) = first_free;

static void* first_malloc(size_t size) {
  next_malloc = (void* (*)(size_t))dlsym(RTLD_NEXT, "malloc");
  return next_malloc(size);
}

static void first_free(void* block) {
  next_free = (void (*)(void*))dlsym(RTLD_NEXT, "free");
  next_free(block);
}

void* malloc(size_t size) { return next_malloc(size); }
void free(void* block) { next_free(block); }
