# One shim for each MPI whose headers are here.
add_library(memtrace-openmpi MODULE mpi/openmpi_shim.cpp mpi/pmix_rendezvous.cpp)
target_include_directories(memtrace-openmpi PRIVATE ${PROJECT_BINARY_DIR}/rooms/runtime_mpi)
target_include_directories(memtrace-openmpi SYSTEM PRIVATE ${MPI_C_INCLUDE_DIRS} ${PMIX_INCLUDE_DIRS})
target_compile_definitions(memtrace-openmpi PRIVATE OMPI_SKIP_MPICXX)
target_link_libraries(memtrace-openmpi PRIVATE runtime_layout ${CMAKE_DL_LIBS})
preloaded_library(memtrace-openmpi)
