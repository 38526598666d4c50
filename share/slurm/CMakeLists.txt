# The scripts that Slurm runs around a task.
function(slurm_script source name)
  configure_file(${source}.sh ${PROJECT_BINARY_DIR}/share/memtrace/slurm/${name} COPYONLY)
  install(PROGRAMS ${source}.sh DESTINATION share/memtrace/slurm RENAME ${name})
endfunction()

slurm_script(task-prolog task-prolog)
slurm_script(task-prolog task-prolog-dormant)
slurm_script(task-epilog task-epilog)
slurm_script(epilog epilog)

set(agent ${PROJECT_SOURCE_DIR}/agent)
target_sources(agent_job PRIVATE ${agent}/job/output_name.cpp ${agent}/job/slurm.cpp ${agent}/job/slurm_cleanup.cpp)
target_link_libraries(agent_job PUBLIC agent_probes)
target_sources(launcher_remote PRIVATE ${PROJECT_SOURCE_DIR}/launcher/remote/slurm_queue.cpp)

add_executable(memtrace-epilog ${agent}/epilog_main.cpp)
target_link_libraries(memtrace-epilog PRIVATE agent_job)
memtrace_install(memtrace-epilog libexec/memtrace)
