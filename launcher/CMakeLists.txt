memtrace_room(views SOURCES devices_view.cpp diff_text.cpp json_analyses.cpp json_report.cpp leaks_text.cpp oom_text.cpp
                            peak_text.cpp phrases.cpp prediction_text.cpp report.cpp stacks_text.cpp summary.cpp
                            telemetry_view.cpp text_report.cpp text_table.cpp
              USES aggregator_analysis nlohmann_json::nlohmann_json)
memtrace_room(supervise SOURCES program.cpp supervisor.cpp witness.cpp USES agent_job)
memtrace_room(remote SOURCES find_job.cpp nodes.cpp session.cpp slurm_queue.cpp USES agent_job)
memtrace_room(output SOURCES gzip.cpp sink.cpp terminal.cpp USES agent_os ZLIB::ZLIB)
memtrace_room(html SOURCES page.cpp page_data.cpp page_panels.cpp page_stacks.cpp USES launcher_views launcher_output)
memtrace_room(live SOURCES screen.cpp top.cpp USES launcher_views agent_os PkgConfig::NCURSES Threads::Threads)
memtrace_messages(launcher_pprof export/pprof)
memtrace_room(export SOURCES csv.cpp csv_table.cpp exports.cpp folded.cpp massif.cpp msprof.cpp perfetto.cpp pprof.cpp
                             trace.cpp
              USES launcher_views launcher_output launcher_pprof)

memtrace_room(commands SOURCES attach.cpp command_line.cpp control.cpp diff.cpp doctor.cpp export.cpp help.cpp manual.cpp
                               merge.cpp predict.cpp reading.cpp report.cpp run.cpp subcommands.cpp suggest.cpp
                               symbolize.cpp system.cpp top.cpp
              USES launcher_views launcher_html launcher_live launcher_export launcher_supervise launcher_remote
                   agent_node aggregator_store aggregator_ingest CLI11::CLI11)

add_executable(memtrace memtrace_main.cpp)
target_link_libraries(memtrace PRIVATE launcher_commands)
memtrace_install(memtrace bin)

memtrace_room(doctor SOURCES checks.cpp devices.cpp program.cpp self_test.cpp surroundings.cpp
              USES launcher_output agent_job agent_probes agent_symbols ${CMAKE_DL_LIBS})
target_compile_definitions(launcher_doctor PRIVATE $<TARGET_PROPERTY:runtime_devices,INTERFACE_COMPILE_DEFINITIONS>)
add_executable(memtrace-doctor doctor_main.cpp)
target_link_libraries(memtrace-doctor PRIVATE launcher_doctor)
target_link_options(memtrace-doctor PRIVATE LINKER:--export-dynamic)  # see known_allocation
memtrace_install(memtrace-doctor libexec/memtrace)
