add_executable(loop loop.c)
target_compile_options(loop PRIVATE -g)
target_link_libraries(loop PRIVATE Threads::Threads memtrace_warnings)

foreach(name gap heaps large ping_pong spawn)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE memtrace_warnings)
endforeach()
target_link_libraries(ping_pong PRIVATE MPI::MPI_C ${CMAKE_DL_LIBS})

add_executable(empty_regions regions.c)
target_include_directories(empty_regions PRIVATE ${PROJECT_BINARY_DIR}/include)
target_link_libraries(empty_regions PRIVATE ${CMAKE_DL_LIBS} memtrace_warnings)

add_library(pass_through MODULE pass_through.c)
target_link_libraries(pass_through PRIVATE ${CMAKE_DL_LIBS} memtrace_warnings)

# Beside the aggregator, which it finds as an agent would. It is not installed.
add_executable(memtrace-load-generator load_generator.cpp simulated_cluster.cpp simulated_rank.cpp)
set_target_properties(memtrace-load-generator PROPERTIES UNITY_BUILD ON
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/memtrace)
target_link_libraries(memtrace-load-generator PRIVATE agent_watch agent_node memtrace_warnings memtrace_sanitizers)
