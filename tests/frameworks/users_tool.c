// A tool of the user's own, for Kokkos and for NVTX, which prints what it is told.
#include <stdint.h>
#include <stdio.h>

struct Space {
  char name[64];
};

void kokkosp_init_library(int sequence) { printf("tool: start %d\n", sequence); }
void kokkosp_finalize_library(void) { puts("tool: end"); }
void kokkosp_push_profile_region(const char* name) { printf("tool: region %s\n", name); }
void kokkosp_begin_parallel_for(const char* name) { printf("tool: kernel %s\n", name); }

void kokkosp_allocate_data(struct Space space, const char* label, const void* block, uint64_t size) {
  printf("tool: %s in %s, %lu bytes%s\n", label, space.name, (unsigned long)size, block ? "" : " at null");
}

int InitializeInjectionNvtx2(void) { return puts("tool: nvtx") >= 0; }
