memtrace_room(views SOURCES devices_view.cpp diff_text.cpp json_analyses.cpp json_report.cpp leaks_text.cpp oom_text.cpp
                            peak_text.cpp phrases.cpp prediction_text.cpp report.cpp stacks_text.cpp summary.cpp
                            telemetry_view.cpp text_report.cpp text_table.cpp
              USES aggregator_analysis nlohmann_json::nlohmann_json)
memtrace_room(supervise SOURCES program.cpp supervisor.cpp witness.cpp USES agent_job)
memtrace_room(remote SOURCES find_job.cpp nodes.cpp session.cpp USES agent_job)
memtrace_room(commands SOURCES attach.cpp command_line.cpp control.cpp diff.cpp merge.cpp predict.cpp reading.cpp
                               report.cpp run.cpp symbolize.cpp system.cpp
              USES launcher_views launcher_supervise launcher_remote agent_node aggregator_store aggregator_ingest
                   CLI11::CLI11)

add_executable(memtrace memtrace_main.cpp)
target_link_libraries(memtrace PRIVATE launcher_commands)
memtrace_install(memtrace bin)
