// A library that allocates before the runtime's constructor, and whose dlsym allocates, as old glibc's does.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <dlfcn.h>

#include "scenario.h"

static char* from_lookup;
static char* from_constructor;

void* dlsym(void* handle, const char* name) {
  if (from_lookup == NULL) from_lookup = strcpy(calloc(1, 32), "from dlsym");
  return ((void* (*)(void*, const char*))dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"))(handle, name);
}

__attribute__((constructor)) KEEP void early_constructor(void) { from_constructor = escape(malloc(2468)); }

__attribute__((destructor)) static void late_destructor(void) {
  from_lookup = realloc(from_lookup, 4000);
  CHECK(is(from_lookup, "from dlsym"));
  free(from_lookup);
  free(from_constructor);
}
