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
  const char* restarts = nullptr;      // how often it has started the ranks anew
  const char* python = nullptr;  // names the interpreter that it runs the ranks with, which memtrace can stand in for
  bool key_repeats = false;      // from one job to the next, so on one node its process tells them apart too
  bool key_is_unique = false;    // on all hosts
  bool is_scheduler = false;     // its `id` holds the scheduler's, which otherwise names the job
};

// For a launcher that has no row. Each holds a value, or the name of the launcher's variable that has it.
constexpr const char* kJobRankVariable = "MEMTRACE_JOB_RANK";
constexpr const char* kJobSizeVariable = "MEMTRACE_JOB_SIZE";
constexpr const char* kJobIdVariable = "MEMTRACE_JOB_ID";  // also for one that names no job

// The first that fits a process is its launcher, so each comes before those that may have started it.
// Inside sbatch, the others leave wrong SLURM_ ranks.
inline constexpr std::array kLaunchers{
    Launcher{.name = "the user's",
             .programs = "",
             .rank = kJobRankVariable,
             .size = kJobSizeVariable,
             .marker = kJobRankVariable,
             .starts_runtime = kJobRankVariable},
    Launcher{.name = "torchrun",
             .programs = "torchrun torch.distributed.run torch.distributed.launch",
             .rank = "RANK",
             .size = "WORLD_SIZE",
             .marker = "TORCHELASTIC_RESTART_COUNT",
             .starts_runtime = "TORCHELASTIC_RESTART_COUNT",
             .local_size = "LOCAL_WORLD_SIZE",
             .id = "MASTER_PORT",
             // The run's id is "none" unless one is asked for.
             .key = "MASTER_ADDR TORCHELASTIC_RUN_ID TORCHELASTIC_RESTART_COUNT SLURM_JOB_ID",
             .restarts = "TORCHELASTIC_RESTART_COUNT",
             .python = "PYTHON_EXEC",
             .key_repeats = true},
    Launcher{.name = "Open MPI",
             .programs = "mpirun mpiexec mpirun.openmpi mpiexec.openmpi orterun prterun prun prte orted prted",
             .rank = "OMPI_COMM_WORLD_RANK",
             .size = "OMPI_COMM_WORLD_SIZE",
             .marker = "OMPI_COMM_WORLD_LOCAL_RANK",
             .starts_runtime = "OMPI_COMM_WORLD_RANK",
             .local_size = "OMPI_COMM_WORLD_LOCAL_SIZE",
             .id = "PMIX_NAMESPACE",
             // The namespace repeats when mpirun's host and pid do.
             .key = "OMPI_MCA_orte_precondition_transports",
             .key_is_unique = true},
    Launcher{.name = "Hydra",
             .programs = "mpirun.mpich mpiexec.mpich mpiexec.hydra hydra_bstrap_proxy hydra_pmi_proxy pmi_proxy",
             .rank = "PMI_RANK",
             .size = "PMI_SIZE",
             .marker = "MPI_LOCALRANKID",
             .starts_runtime = "PMI_RANK",
             .local_size = "MPI_LOCALNRANKS",
             .key = "I_MPI_HYDRA_UUID",
             .address_flag = "--control-port",
             .key_is_unique = true},
    Launcher{.name = "mpirun_rsh",
             .programs = "mpirun_rsh mpispawn",
             .rank = "MV2_COMM_WORLD_RANK",
             .size = "MV2_COMM_WORLD_SIZE",
             .marker = "MV2_COMM_WORLD_LOCAL_RANK",
             .starts_runtime = "MV2_COMM_WORLD_RANK",
             .local_size = "MV2_COMM_WORLD_LOCAL_SIZE",
             .id = "MPIRUN_ID",
             .key_repeats = true},
    // Not "flux", which is as likely to be a user's solver.
    Launcher{.name = "Flux",
             .programs = "flux-broker flux-shell flux-job",
             .rank = "FLUX_TASK_RANK",
             .size = "FLUX_JOB_SIZE",
             .marker = "FLUX_TASK_LOCAL_ID",
             .starts_runtime = "FLUX_TASK_RANK",
             .node_count = "FLUX_JOB_NNODES",
             .id = "FLUX_JOB_ID",
             .key = "FLUX_JOB_ID_PATH SLURM_JOB_ID"},
    Launcher{.name = "jsrun",
             .programs = "jsrun",
             .rank = "JSM_NAMESPACE_RANK",
             .size = "JSM_NAMESPACE_SIZE",
             .marker = "JSM_NAMESPACE_LOCAL_RANK",
             .starts_runtime = "JSM_NAMESPACE_RANK",
             .local_size = "JSM_NAMESPACE_LOCAL_SIZE",
             .id = "LSB_JOBID PMIX_NAMESPACE"},
    Launcher{.name = "Slurm",
             .programs = "srun",
             .rank = "SLURM_PROCID",
             .size = "SLURM_STEP_NUM_TASKS",
             .marker = "SLURM_STEP_ID",
             .starts_runtime = "PMIX_RANK",
             .node_count = "SLURM_STEP_NUM_NODES",
             .id = "SLURM_JOB_ID SLURM_STEP_ID",
             .key = "SLURM_RESTART_COUNT SLURM_CLUSTER_NAME",
             .key_is_unique = true,
             .is_scheduler = true},
    // After Slurm, which imitates it on a Cray.
    Launcher{.name = "PALS",
             .programs = "aprun",
             .rank = "PALS_RANKID",
             .size = "PMI_SIZE",
             .marker = "PALS_LOCAL_RANKID",
             .starts_runtime = "PALS_RANKID",
             .local_size = "PALS_LOCAL_SIZE",
             .id = "PALS_APID"},
};

}  // namespace memtrace::layout
