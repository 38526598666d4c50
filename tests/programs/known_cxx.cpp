// C++ whose allocations are known. Usage: known_cxx SCENARIO
#include <new>
#include <vector>

#include "scenario.h"

namespace solver {

struct alignas(128) Aligned {
  char bytes[128];  // NOLINT(modernize-avoid-c-arrays)
};

// One of each form is kept, and one is deleted.
KEEP void each_new() {
  for (const bool keep : {true, false}) {
    auto* plain = static_cast<long*>(escape(new long));
    auto* array = static_cast<char*>(escape(new char[100]));
    auto* quiet = static_cast<int*>(escape(new (std::nothrow) int));
    auto* aligned = static_cast<Aligned*>(escape(new Aligned));
    auto* both = static_cast<Aligned*>(escape(new (std::nothrow) Aligned[2]));
    CHECK(reinterpret_cast<std::size_t>(aligned) % 128 == 0 && reinterpret_cast<std::size_t>(both) % 128 == 0);
    if (keep) continue;
    delete plain;
    delete[] array;
    delete quiet;
    delete aligned;
    delete[] both;
  }
}

struct Grid {
  __attribute__((noinline)) void refine(std::size_t cells) {
    values.resize(cells);  // line: refine
    escape(values.data());
  }
  std::vector<double> values;
};

template <typename First, typename Second>
struct PairOfTypesWithANameThatAddsUp {};

template <int kDepth>
auto nest() {
  if constexpr (kDepth == 0) {
    return 0;
  } else {
    return PairOfTypesWithANameThatAddsUp<decltype(nest<kDepth - 1>()), decltype(nest<kDepth - 1>())>();
  }
}

template <typename T>
KEEP void with_long_name() {
  escape(malloc(999));
}

}  // namespace solver

static void operators(char** /*arguments*/) {
  solver::each_new();
  static volatile std::size_t too_much = std::size_t{1} << 62;
  CHECK(escape(operator new(too_much, std::nothrow)) == nullptr);
}

static void bad_alloc(char** /*arguments*/) {
  static volatile std::size_t too_much = std::size_t{1} << 62;
  try {
    escape(operator new(too_much));
    CHECK(false);
  } catch (const std::bad_alloc&) {
    solver::each_new();
  }
}

static void containers(char** /*arguments*/) { solver::Grid().refine(100000); }

static void long_name(char** /*arguments*/) { solver::with_long_name<decltype(solver::nest<9>())>(); }

extern "C" void hostile() __asm__("\"evil\033[31m<b>\"");
__attribute__((noinline)) void hostile() { escape(malloc(5 * MIB)); }

static void hostile_name(char** /*arguments*/) { hostile(); }

SCENARIO_MAIN(SCENARIO(operators), SCENARIO(bad_alloc), SCENARIO(containers), SCENARIO(long_name),
              SCENARIO(hostile_name))
