memtrace_room(views SOURCES json_report.cpp phrases.cpp report.cpp summary.cpp text_report.cpp text_table.cpp
              USES aggregator_analysis nlohmann_json::nlohmann_json)
memtrace_room(supervise SOURCES program.cpp supervisor.cpp witness.cpp USES agent_job)
memtrace_room(commands SOURCES command_line.cpp merge.cpp report.cpp run.cpp
              USES launcher_views launcher_supervise aggregator_store aggregator_ingest CLI11::CLI11)

add_executable(memtrace memtrace_main.cpp)
target_link_libraries(memtrace PRIVATE launcher_commands)
memtrace_install(memtrace bin)
