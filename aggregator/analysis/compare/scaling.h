// Fits how one figure grows with the size of a problem: a constant, and one term of a known shape.
#pragma once

#include <string>
#include <vector>

namespace memtrace::analysis {

struct Scale {
  double size;
  double ranks;
};

struct Observation {
  Scale at;
  double value;
  double noise;  // how far off a right model may be
};

struct Shape {
  const char* name;
  double power;
  bool with_logarithm;
  bool over_ranks;
};

struct Fit {
  const Shape* shape;
  double constant = 0;
  double factor = 0;
  double misfit = 0;  // the root of the mean square, in units of the noise

  [[nodiscard]] double at(const Scale& scale) const;
};

// The one to use comes first: the simplest that no other clearly beats. Then come those that cannot be ruled out.
std::vector<Fit> fit_scaling(const std::vector<Observation>& observations);

}  // namespace memtrace::analysis
