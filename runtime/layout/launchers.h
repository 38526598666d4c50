// The programs that start a job's ranks, and the variables by which each tells a rank who it is.
#pragma once

#include <array>

#include "runtime/layout/words.h"

namespace memtrace::layout {

struct Launcher {
  const char* name;
  Words programs;  // that start its ranks, and are none themselves
  const char* rank;
  const char* size;
  const char* marker;                // set by this launcher alone, where others set `rank` too
  const char* starts_runtime;        // a preloaded runtime that finds it set records from the start
  const char* local_size = nullptr;  // this or the next shows that a job has one node
  const char* node_count = nullptr;
  Words id{};                          // joined by dots, what its users call the job
  Words key{};                         // with `id`, what tells the job from any other
  const char* address_flag = nullptr;  // better than those: its daemon's option that has the launcher's host:port
  bool is_scheduler = false;           // its `id` holds the scheduler's, which otherwise names the job
};

// The first that fits a process is its launcher. Inside sbatch, the others leave wrong SLURM_ ranks.
inline constexpr std::array kLaunchers{
    Launcher{.name = "Open MPI",
             .programs = "mpirun mpiexec mpirun.openmpi mpiexec.openmpi orterun prterun orted prted",
             .rank = "OMPI_COMM_WORLD_RANK",
             .size = "OMPI_COMM_WORLD_SIZE",
             .marker = "OMPI_COMM_WORLD_LOCAL_RANK",
             .starts_runtime = "OMPI_COMM_WORLD_RANK",
             .local_size = "OMPI_COMM_WORLD_LOCAL_SIZE",
             .id = "PMIX_NAMESPACE",
             // The namespace repeats when mpirun's host and pid do.
             .key = "OMPI_MCA_orte_precondition_transports"},
    Launcher{.name = "Hydra",
             .programs = "mpirun.mpich mpiexec.mpich mpiexec.hydra hydra_pmi_proxy pmi_proxy",
             .rank = "PMI_RANK",
             .size = "PMI_SIZE",
             .marker = "MPI_LOCALRANKID",
             .starts_runtime = "PMI_RANK",
             .local_size = "MPI_LOCALNRANKS",
             .key = "I_MPI_HYDRA_UUID",
             .address_flag = "--control-port"},
    Launcher{.name = "Slurm",
             .programs = "srun",
             .rank = "SLURM_PROCID",
             .size = "SLURM_STEP_NUM_TASKS",
             .marker = "SLURM_STEP_ID",
             .starts_runtime = "PMIX_RANK",
             .node_count = "SLURM_STEP_NUM_NODES",
             .id = "SLURM_JOB_ID SLURM_STEP_ID",
             .key = "SLURM_RESTART_COUNT SLURM_CLUSTER_NAME",
             .is_scheduler = true},
};

}  // namespace memtrace::layout
