// Every step's energies are kept, though only the last are used. The vector is reachable and is freed at exit,
// so a leak checker finds nothing. The job still runs out of memory.
#include <mpi.h>
#include <unistd.h>

#include <vector>

namespace {

class Thermostat {
 public:
  void observe(double energy) {
    history_.push_back(energy);  // the leak
  }

 private:
  std::vector<double> history_;
};

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  Thermostat thermostat;
  for (int step = 0; step < 250; ++step) {
    for (int cell = 0; cell < 12000; ++cell) thermostat.observe(step + cell);
    usleep(20000);
  }
  return MPI_Finalize();
}
