set(CMAKE_UNITY_BUILD OFF)

function(example source)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_compile_options(${name} PRIVATE -g)
  target_compile_definitions(${name} PRIVATE OMPI_SKIP_MPICXX)
  target_link_libraries(${name} PRIVATE ${ARGN} memtrace_warnings)
endfunction()

example(halo_leak.c MPI::MPI_C)
example(communicator_leak.c MPI::MPI_C)
example(history_vector.cpp MPI::MPI_C)
example(hang.c MPI::MPI_C)
example(pair_table.c MPI::MPI_C)
example(three_numbers.c)
find_library(OPENCL_LIBRARY OpenCL)
if(OPENCL_INCLUDE_DIR AND OPENCL_LIBRARY)
  example(opencl_leak.c MPI::MPI_C ${OPENCL_LIBRARY})
  target_include_directories(opencl_leak SYSTEM PRIVATE ${OPENCL_INCLUDE_DIR})
endif()

# memtrace itself needs no Fortran compiler, and the tests do.
if(MEMTRACE_TESTS)
  
  find_package(MPI REQUIRED COMPONENTS C Fortran)
  find_package(OpenMP REQUIRED COMPONENTS Fortran)
  example(pointer_leak.f90 MPI::MPI_Fortran OpenMP::OpenMP_Fortran)
endif()
