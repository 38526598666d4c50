// Kokkos's Views and regions, of known sizes. Usage: views known [SCALE] | leaks | refused
#include <sys/resource.h>
#include <unistd.h>

#include <Kokkos_Core.hpp>
#include <string>
#include <vector>

namespace {

using Field = Kokkos::View<char*>;
constexpr long kMib = 1 << 20;

[[gnu::noinline]] void add_field(std::vector<Field>& fields, const std::string& label, long size) {
  Field field(label, size);  // line: field
  fields.push_back(field);
}

void known(long scale) {
  std::vector<Field> fields;
  Kokkos::Profiling::pushRegion("setup");
  add_field(fields, "density", 8 * kMib);
  add_field(fields, "pressure", 24 * kMib * scale);
  Kokkos::Profiling::popRegion();
  Kokkos::Profiling::pushRegion("solve");
  add_field(fields, "<flux> \"x\"", 16 * kMib);
  Kokkos::parallel_for("smooth", 100, [field = fields.back()](int i) { field(i) = 1; });
  fields.pop_back();
  Kokkos::Profiling::popRegion();
}

void leaks() {
  std::vector<Field> fields;
  for (int step = 0; step < 20000 && access("go", F_OK) != 0; ++step) {
    Kokkos::Profiling::pushRegion("step");
    add_field(fields, "history", 40000);
    add_field(fields, "scratch", 40000);
    fields.pop_back();
    Kokkos::Profiling::popRegion();
    usleep(5000);
  }
}

void refused() {
  const rlimit limit{2048 * kMib, 2048 * kMib};
  setrlimit(RLIMIT_AS, &limit);
  std::vector<Field> fields;
  add_field(fields, "density", 8 * kMib);
  add_field(fields, "pressure", 24 * kMib);
  Kokkos::Profiling::pushRegion("refine");
  add_field(fields, "too much", 4096 * kMib);
}

}  // namespace

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  const std::string scenario = argv[1];
  if (scenario == "known") known(argc > 2 ? std::stol(argv[2]) : 1);
  if (scenario == "leaks") leaks();
  if (scenario == "refused") refused();
}
