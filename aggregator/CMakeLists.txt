memtrace_room(model SOURCES job.cpp merge.cpp USES agent_profile)
memtrace_room(ingest SOURCES ingest.cpp names.cpp USES aggregator_model agent_protocol)
memtrace_room(store SOURCES crash_guard.cpp hdf5.cpp job_reader.cpp job_writer.cpp publisher.cpp table.cpp
              USES aggregator_model agent_os hdf5::hdf5)
memtrace_room(analysis SOURCES call_paths.cpp device_calls.cpp device_oom.cpp devices.cpp diff.cpp estimate.cpp
                               frame_roles.cpp growth.cpp hang.cpp leak_forecast.cpp leaks.cpp lesser_findings.cpp oom.cpp
                               overview.cpp peak.cpp predict.cpp process_growth.cpp rank_pattern.cpp resample.cpp
                               scaling.cpp site_choice.cpp sites.cpp stacks.cpp suppressions.cpp telemetry.cpp timeline.cpp
              USES aggregator_model agent_text)
memtrace_room(serve SOURCES closing.cpp elsewhere.cpp listener.cpp orders.cpp server.cpp
              USES aggregator_ingest aggregator_store agent_job agent_transport)

add_executable(memtrace-aggregator aggregator_main.cpp)
target_link_libraries(memtrace-aggregator PRIVATE aggregator_serve)
memtrace_install(memtrace-aggregator libexec/memtrace)
