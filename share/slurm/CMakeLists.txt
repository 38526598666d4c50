# The scripts that Slurm runs around a task.
function(slurm_script source name)
  configure_file(${source}.sh ${PROJECT_BINARY_DIR}/share/memtrace/slurm/${name} COPYONLY)
  install(PROGRAMS ${source}.sh DESTINATION share/memtrace/slurm RENAME ${name})
endfunction()

slurm_script(task-prolog task-prolog)
slurm_script(task-prolog task-prolog-dormant)
slurm_script(task-epilog task-epilog)
slurm_script(epilog epilog)
