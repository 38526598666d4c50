add_library(generated_programs STATIC habits.cpp programs.cpp replay.cpp)
target_link_libraries(generated_programs PUBLIC runtime_record agent_ledger aggregator_ingest analysis_leaks lib_os
                      PRIVATE memtrace_warnings memtrace_sanitizers)

add_executable(score_generated score.cpp)
target_link_libraries(score_generated PRIVATE generated_programs memtrace_warnings memtrace_sanitizers)
