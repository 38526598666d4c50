// Particles arrive and leave at random, within the bounds of a box.
#include "suite.h"

static void run_step(int step) {
  static void* cells[200];
  static int count;
  int wanted = step == 0 ? 100 : count + rand() % 21 - 10;
  wanted = wanted < 0 ? 0 : wanted > 200 ? 200 : wanted;
  while (count < wanted) cells[count++] = touched(malloc(128 * KIB), 128 * KIB);
  while (count > wanted) free(cells[--count]);
}
