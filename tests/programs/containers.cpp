// Memory that only libraries' containers and smart pointers ask for. A test builds it, as it needs their headers.
#include <Eigen/Dense>
#include <armadillo>
#include <boost/container/vector.hpp>
#include <boost/multi_array.hpp>
#include <boost/smart_ptr/make_shared.hpp>
#include <iostream>

namespace {

// Templates on such a type have no linker's name.
struct Cell {
  double density = 1;
};

}  // namespace

int main(int argc, char** /*argv*/) {
  const int n = 499 + argc;
  const Eigen::MatrixXd dense = Eigen::MatrixXd::Random(n, n);                 // line: eigen
  const arma::mat matrix(n, n, arma::fill::ones);                              // line: armadillo
  const boost::multi_array<double, 2> grid(boost::extents[n][n]);              // line: multi_array
  const boost::container::vector<Cell> cells(n * n);                           // line: vector
  const boost::shared_ptr<Cell[]> shared = boost::make_shared<Cell[]>(n * n);  // line: shared_ptr
  std::cout << dense.sum() + arma::accu(matrix) + grid[1][1] + cells[argc].density + shared[argc].density << "\n";
}
