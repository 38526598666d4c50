// An MPI program that allocates nothing.
#include "suite.h"

static void run_step(int step) { (void)step; }
