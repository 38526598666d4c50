// A batch of 60 MiB is built and released every 1.5 s, and one block in thirty is left behind.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kBatch = 120, kBlock = 512 << 10 };
void* volatile batch[kBatch];

int main(void) {
  for (int round = 0; round < 5; ++round) {
    for (int i = 0; i < kBatch; ++i, usleep(12000)) batch[i] = memset(malloc(kBlock), 1, kBlock);  // line: leak
    for (int i = 0; i < kBatch; ++i)
      if (i % 30 != 11) free(batch[i]);
  }
}
