// Two lines grow alike, and need different cures. Nothing points to the scratch arrays: a `delete[]` is missing.
// The fields are all in `history`, so the line to change is the one that keeps them. `memtrace --holders` tells which.
#include <unistd.h>

#include <vector>

std::vector<double*> history;
void* volatile scratch;

[[gnu::noinline]] double* make_field() { return new double[8000](); }
[[gnu::noinline]] void make_scratch() { scratch = new double[8000](); }

int main() {
  for (int step = 0; step < 500; ++step) {
    history.push_back(make_field());
    make_scratch();
    usleep(10000);
  }
}
