// Runs out of memory in `new`, and tidies up as the exception unwinds.
#include <new>
#include <vector>

int main() try {
  std::vector<std::vector<char>> frames;
  while (frames.size() < 1000) frames.emplace_back(32 << 20);  // line: frames
} catch (const std::bad_alloc&) {
  return 3;
}
