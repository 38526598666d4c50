// Data on a device by directives alone, for the compilers' real runtimes. Built once for OpenMP and once for OpenACC.
#include "../programs/scenario.h"

enum { kCount = MIB };

#ifdef _OPENACC
KEEP void places(double* kept, double* passing) {
#pragma acc enter data copyin(kept [0:kCount])  // line: acc kept
  escape(kept);
#pragma acc data create(passing [0:2 * kCount])  // line: acc passing
  {
#pragma acc update host(kept [0:100])  // line: acc update
  }
}
#else
KEEP void places(double* kept, double* passing) {
#pragma omp target enter data map(to : kept [0:kCount])      // line: omp kept
  escape(kept);
#pragma omp target data map(alloc : passing [0:2 * kCount])  // line: omp passing
  {
#pragma omp target update from(kept [0:100])                 // line: omp update
  }
}
#endif

int main(void) {
  places(calloc(kCount, sizeof(double)), calloc(2 * kCount, sizeof(double)));
  _exit(0);  // before the runtime gives everything back
}
