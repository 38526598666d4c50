memtrace_room(views USES analysis_compare nlohmann_json::nlohmann_json)
memtrace_room(supervise USES lib_job)
memtrace_room(remote USES lib_job)
memtrace_room(output USES lib_os ZLIB::ZLIB)
memtrace_room(html USES launcher_views launcher_output)
memtrace_room(live USES launcher_views lib_os PkgConfig::NCURSES Threads::Threads)
memtrace_messages(launcher_pprof export/pprof)
memtrace_room(export USES launcher_views launcher_output launcher_pprof)

memtrace_room(run USES launcher_supervise launcher_output analysis_sites CLI11::CLI11)
add_executable(memtrace memtrace_main.cpp)
target_link_libraries(memtrace PRIVATE launcher_run)
memtrace_install(memtrace bin)

memtrace_room(commands USES launcher_views launcher_html launcher_live launcher_export launcher_run launcher_remote
              lib_container lib_transport aggregator_store aggregator_rescue agent_salvage)
add_executable(memtrace-commands commands_main.cpp)
target_link_libraries(memtrace-commands PRIVATE launcher_commands)
set_target_properties(memtrace-commands PROPERTIES OUTPUT_NAME memtrace)  # which is what `ps` shows
memtrace_install(memtrace-commands libexec/memtrace)
add_dependencies(memtrace memtrace-commands)

memtrace_room(doctor USES launcher_output lib_job lib_proc lib_elf lib_container ${CMAKE_DL_LIBS})
target_compile_definitions(launcher_doctor PRIVATE $<TARGET_PROPERTY:runtime_devices,INTERFACE_COMPILE_DEFINITIONS>)
add_executable(memtrace-doctor doctor_main.cpp)
target_link_libraries(memtrace-doctor PRIVATE launcher_doctor)
target_link_options(memtrace-doctor PRIVATE LINKER:--export-dynamic)  # see known_allocation
memtrace_install(memtrace-doctor libexec/memtrace)
