# What is installed beside the programs.
add_subdirectory(slurm)
