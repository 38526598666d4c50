memtrace_room(text SOURCES node_list.cpp printable.cpp rank_list.cpp units.cpp USES fmt::fmt)
memtrace_room(os SOURCES daemon.cpp descriptor.cpp files.cpp log.cpp process.cpp search_path.cpp
              USES agent_text spdlog::spdlog)
memtrace_room(profile SOURCES call_tree.cpp series.cpp USES runtime_layout)
memtrace_messages(agent_wire protocol/wire)
memtrace_room(protocol SOURCES codec.cpp probe_settings.cpp settings.cpp USES agent_wire agent_profile agent_os)
memtrace_room(transport SOURCES sockets.cpp USES agent_protocol PkgConfig::ZMQ)
target_include_directories(agent_transport SYSTEM PUBLIC ${CPPZMQ_INCLUDE_DIR})
memtrace_room(probes SOURCES areas.cpp limits.cpp load.cpp proc.cpp USES agent_os agent_profile)
memtrace_room(job SOURCES attacher_link.cpp identity.cpp job_folder.cpp launch.cpp naming.cpp output_name.cpp
                          remote_command.cpp rendezvous.cpp slurm.cpp slurm_cleanup.cpp spool.cpp
              USES agent_protocol agent_probes)
target_compile_definitions(agent_job PUBLIC MEMTRACE_VERSION="${PROJECT_VERSION}")
memtrace_room(collect SOURCES breakdown.cpp device_reading.cpp gauges.cpp ledger_reader.cpp level_notes.cpp
                              limit_watch.cpp os_call_reading.cpp process_record.cpp process_watch.cpp rank_record.cpp
                              rank_switches.cpp rank_watch.cpp reading_pace.cpp resident_gauge.cpp stack_history.cpp
                              usage_digest.cpp
              USES agent_protocol agent_probes)
memtrace_room(telemetry SOURCES device_watch.cpp node_load.cpp rank_load.cpp telemetry.cpp USES agent_collect)
memtrace_room(monitors SOURCES dcmi.cpp monitor.cpp nvml.cpp rocm_smi.cpp USES agent_protocol ${CMAKE_DL_LIBS})
memtrace_room(symbols SOURCES debug_info.cpp demangle.cpp elf_file.cpp symbolizer.cpp
              USES agent_protocol PkgConfig::DW ${IBERTY_LIBRARY})
target_include_directories(agent_symbols SYSTEM PRIVATE ${IBERTY_INCLUDE_DIR})
memtrace_room(node SOURCES board.cpp leader.cpp steering.cpp uplink.cpp USES agent_transport agent_job)
memtrace_room(rank SOURCES agent.cpp rank_stream.cpp USES agent_telemetry agent_node)
memtrace_room(inject SOURCES injection.cpp machine.cpp refusal.cpp remote_process.cpp safe_point.cpp stopped_thread.cpp
                             thread_stacks.cpp
              USES agent_symbols agent_probes)
memtrace_room(attach SOURCES apart.cpp attachment.cpp targets.cpp USES agent_inject agent_job)

add_executable(memtrace-agent agent_main.cpp)
target_link_libraries(memtrace-agent PRIVATE agent_rank)
memtrace_install(memtrace-agent libexec/memtrace)

add_executable(memtrace-symbolizer symbolizer_main.cpp)
target_link_libraries(memtrace-symbolizer PRIVATE agent_symbols)
memtrace_install(memtrace-symbolizer libexec/memtrace)

add_executable(memtrace-devices devices_main.cpp)
target_link_libraries(memtrace-devices PRIVATE agent_monitors Threads::Threads)
memtrace_install(memtrace-devices libexec/memtrace)

add_executable(memtrace-attacher attacher_main.cpp)
target_link_libraries(memtrace-attacher PRIVATE agent_attach agent_node)
memtrace_install(memtrace-attacher libexec/memtrace)

add_executable(memtrace-epilog epilog_main.cpp)
target_link_libraries(memtrace-epilog PRIVATE agent_job)
memtrace_install(memtrace-epilog libexec/memtrace)
