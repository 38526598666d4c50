find_package(GTest REQUIRED)

# Debian's own interpreter comes first, as it is the one that sees Debian's h5py and mpi4py.
find_program(MEMTRACE_PYTHON python3 HINTS /usr/bin REQUIRED)

function(unit_tests name)
  cmake_parse_arguments(TESTS "" "" "SOURCES;USES" ${ARGN})
  list(TRANSFORM TESTS_SOURCES PREPEND ${name}/)
  add_executable(${name}_tests ${TESTS_SOURCES})
  target_link_libraries(${name}_tests PRIVATE ${TESTS_USES} GTest::gmock GTest::gtest_main memtrace_warnings memtrace_sanitizers)
  add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1)
endfunction()

add_subdirectory(fuzz)
add_subdirectory(generated)
unit_tests(runtime SOURCES device_test.cpp ledger_test.cpp sampling_test.cpp stack_rows_test.cpp USES runtime_record agent_watch analysis_compare)
unit_tests(unwind SOURCES unwind_test.cpp USES runtime_unwind)
unit_tests(agent SOURCES container_test.cpp danger_test.cpp history_test.cpp holders_test.cpp limits_test.cpp parsing_test.cpp telemetry_test.cpp
           USES agent_telemetry agent_holders agent_node)
unit_tests(aggregator SOURCES analysis_test.cpp format_test.cpp gaps_test.cpp growth_test.cpp long_run_test.cpp many_jobs_test.cpp outlines_test.cpp publisher_test.cpp serving_test.cpp sites_test.cpp stream_test.cpp
           USES aggregator_serve analysis_compare agent_node agent_watch)
target_compile_definitions(aggregator_tests PRIVATE FORMATS="${CMAKE_CURRENT_SOURCE_DIR}/formats")
unit_tests(generated SOURCES ages_test.cpp verdict_test.cpp USES generated_programs)
unit_tests(fuzz SOURCES replay_test.cpp USES fuzz_targets)
target_compile_definitions(fuzz_tests PRIVATE CORPUS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/corpus")
# These only call code that is optimised elsewhere, and so they compile in under half the time.
foreach(name agent aggregator generated fuzz)
  target_compile_options(${name}_tests PRIVATE -O0)
endforeach()

set(CMAKE_UNITY_BUILD OFF)  # these programs have one file each
add_subdirectory(programs)
add_subdirectory(devices)
add_subdirectory(frameworks)
add_subdirectory(suite)
add_subdirectory(bench)
add_test(NAME jobs COMMAND ${MEMTRACE_PYTHON} -B -m pytest -n 2 -m "not full" jobs WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(jobs PROPERTIES ENVIRONMENT MEMTRACE_BUILD=${PROJECT_BINARY_DIR} TIMEOUT 3000)
