memtrace_room(history USES lib_protocol)
memtrace_room(ledger USES agent_history)
memtrace_room(salvage USES agent_ledger lib_job)
memtrace_room(account USES agent_ledger agent_symbols lib_proc)
memtrace_room(watch USES agent_account)
memtrace_room(telemetry USES agent_watch)
memtrace_room(survey USES agent_watch)
memtrace_room(monitors USES lib_protocol ${CMAKE_DL_LIBS})
memtrace_room(symbols USES lib_protocol lib_elf lib_container ${IBERTY_LIBRARY})
# An agent demangles names, and must not load libdw for that.
set_source_files_properties(symbols/demangle.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
memtrace_room(node USES agent_history lib_transport lib_job)
memtrace_room(rank USES agent_survey agent_telemetry agent_node)
memtrace_room(inject USES agent_symbols lib_proc)
memtrace_room(attach USES agent_inject lib_job)
memtrace_room(holders USES agent_inject agent_ledger)

add_executable(memtrace-agent agent_main.cpp)
target_link_libraries(memtrace-agent PRIVATE agent_rank)
memtrace_install(memtrace-agent libexec/memtrace)

add_executable(memtrace-symbolizer symbolizer_main.cpp)
target_link_libraries(memtrace-symbolizer PRIVATE agent_symbols)
memtrace_install(memtrace-symbolizer libexec/memtrace)

add_executable(memtrace-scanner scanner_main.cpp)
target_link_libraries(memtrace-scanner PRIVATE agent_holders)
memtrace_install(memtrace-scanner libexec/memtrace)

add_executable(memtrace-devices devices_main.cpp)
target_link_libraries(memtrace-devices PRIVATE agent_monitors Threads::Threads)
memtrace_install(memtrace-devices libexec/memtrace)

add_executable(memtrace-attacher attacher_main.cpp)
target_link_libraries(memtrace-attacher PRIVATE agent_attach lib_transport)
memtrace_install(memtrace-attacher libexec/memtrace)

add_executable(memtrace-container container_main.cpp)
target_link_libraries(memtrace-container PRIVATE lib_container lib_job)
memtrace_install(memtrace-container libexec/memtrace)

add_executable(memtrace-epilog epilog_main.cpp)
target_link_libraries(memtrace-epilog PRIVATE lib_job)
memtrace_install(memtrace-epilog libexec/memtrace)
