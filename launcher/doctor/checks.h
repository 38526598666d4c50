// What `memtrace doctor` looks at. Where it can, a check tries the real thing.
#pragma once

#include <functional>

#include "share/lib/os/files.h"

namespace memtrace::cli {

struct Diagnosis {
  enum State {
    ok,
    note,   // something is absent, and memtrace works without it
    fault,  // something that memtrace offers will fail, or give less
  };
  State state;
  std::string finding;
  std::string remedy{};
};

struct Check {
  std::string name;
  std::function<Diagnosis()> run;
};

std::vector<Check> all_checks(const std::vector<std::string>& programs);

// A check that throws has found a fault.
Diagnosis diagnose(const Check& check);
std::string diagnosis_lines(const std::string& name, const Diagnosis& diagnosis);

Diagnosis check_installation();
Diagnosis check_node();
Diagnosis check_mpi();
Diagnosis check_pmix();
Diagnosis check_cgroups();
Diagnosis check_slurm();
Diagnosis check_devices();
Diagnosis check_program(const std::string& name);
// `place` is under `root`, and `path` is what the user calls it.
Diagnosis check_program_file(const std::string& path, const fs::path& place, const fs::path& root);
// Null unless the name is IMAGE or IMAGE:PROGRAM.
std::optional<Check> image_check(const std::string& name);

Diagnosis test_profiling();
Diagnosis test_attaching();
Diagnosis test_image(const fs::path& image);
// Allocates a known block. One that `waits` then says so, and goes on allocating until it is killed.
int be_patient(bool waits);

// What it prints on both streams. Throws UserError if it does not end in time.
std::string output_of(const fs::path& program, const std::vector<std::string>& arguments);

}  // namespace memtrace::cli
