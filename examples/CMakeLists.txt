add_executable(halo_leak halo_leak.c)
target_compile_options(halo_leak PRIVATE -g)
target_link_libraries(halo_leak PRIVATE MPI::MPI_C memtrace_warnings)
