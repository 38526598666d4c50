# The scripts that Slurm runs around a task.
