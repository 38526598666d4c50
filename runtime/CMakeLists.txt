# All of this runs inside the user's process: no libstdc++, no lazy binding, nothing exported by accident.
add_library(runtime_options INTERFACE)
target_compile_options(runtime_options INTERFACE
  -fPIC -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-plt -fno-math-errno -fasynchronous-unwind-tables
  -fvisibility=hidden -ftls-model=initial-exec -ffunction-sections -fdata-sections)
target_link_options(runtime_options INTERFACE LINKER:-z,now,-z,defs,-z,nodelete,--gc-sections)
# Small variables then share a page, and each page that start-up touches adds a percent to a short command.
target_link_options(runtime_options INTERFACE -fdata-sections LINKER:--sort-section=alignment)
set(ROOM_OPTIONS runtime_options)
set(CMAKE_UNITY_BUILD OFF)  # some of its files have options of their own

# Recording crosses several files, and inlining across them saves a fifth of its time.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ON)
endif()

memtrace_room(layout)
target_include_directories(runtime_layout SYSTEM INTERFACE ${XXHASH_INCLUDE_DIR})
memtrace_room(machine SOURCES machine.cpp)
memtrace_room(include)
memtrace_room(ledger SOURCES ages.cpp allowance.cpp blocks.cpp call_table.cpp device_blocks.cpp hot_blocks.cpp ledger.cpp ledger_file.cpp marks.cpp
                             loaded_id.cpp names.cpp page_loan.cpp ranges.cpp
              USES runtime_layout)
memtrace_room(bind SOURCES dynamic.cpp got.cpp loaded_modules.cpp rebind.cpp USES runtime_layout ${CMAKE_DL_LIBS})
memtrace_room(unwind SOURCES eh_frame.cpp frame_program.cpp python.cpp side_stack.cpp stacks.cpp table_reader.cpp
                             unwinder.cpp
              USES runtime_ledger runtime_bind runtime_machine Threads::Threads)
memtrace_room(record SOURCES aside.cpp budget.cpp device_recorder.cpp failures.cpp framework_blocks.cpp hot_recorder.cpp objects.cpp os_call_timer.cpp recorder.cpp
                             overflow.cpp pins.cpp recording.cpp regions.cpp session.cpp signals.cpp thread_stacks.cpp
              USES runtime_unwind)
memtrace_room(start SOURCES agent_start.cpp engine_start.cpp scan_wait.cpp startup.cpp USES runtime_record)
memtrace_room(hooks SOURCES heap_hooks.cpp mapping_hooks.cpp next.cpp operator_hooks.cpp program_calls.cpp thread_hooks.cpp
              USES runtime_start runtime_include)
memtrace_room(mpi SOURCES library.cpp lifecycle.cpp wrappers.cpp USES runtime_start)

memtrace_room(devices SOURCES ascend.cpp hip.cpp hooked.cpp hsa.cpp level_zero.cpp USES runtime_record)
include(devices/Toolkits.cmake)
memtrace_room(frameworks SOURCES handles.cpp itt.cpp kokkos.cpp nvtx.cpp roctx.cpp tool_variables.cpp torch.cpp
              USES runtime_start)
memtrace_room(on_demand SOURCES on_demand_hooks.cpp os_call_hooks.cpp USES runtime_devices runtime_frameworks)

foreach(file memtrace.h memtrace.f90 memtrace.py)
  configure_file(include/${file} ${PROJECT_BINARY_DIR}/include/${file} COPYONLY)
  install(FILES include/${file} DESTINATION include)
endforeach()

add_library(old_libdl SHARED machine/old_libdl.c)
set_target_properties(old_libdl PROPERTIES OUTPUT_NAME dl SOVERSION 2 LIBRARY_OUTPUT_DIRECTORY old_libdl
                                           INTERPROCEDURAL_OPTIMIZATION OFF)
target_link_options(old_libdl PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/machine/old_libdl.map)

# These ask for nothing later than glibc 2.17, whichever glibc they are built with.
function(preloaded_library target)
  target_link_libraries(${target} PRIVATE -Wl,--push-state,--no-as-needed old_libdl -Wl,--pop-state)
  # The C driver links it, so a use of libstdc++ is a link error.
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C SKIP_BUILD_RPATH ON)
  memtrace_install(${target} lib)
endfunction()
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")

add_library(memtrace_runtime SHARED preload/exports.cpp )
set_target_properties(memtrace_runtime PROPERTIES OUTPUT_NAME memtrace)
set_property(SOURCE preload/exports.cpp machine/machine.cpp PROPERTY COMPILE_OPTIONS -fno-lto)  # they hold assembly
set_property(SOURCE hooks/heap_hooks.cpp PROPERTY COMPILE_OPTIONS -fno-omit-frame-pointer)  # a sanitizer unwinds by it
target_link_libraries(memtrace_runtime PRIVATE runtime_hooks runtime_mpi runtime_on_demand)
target_link_options(memtrace_runtime PRIVATE LINKER:--hash-style=both)  # withdraw_exports counts symbols by it
target_link_options(memtrace_runtime PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/preload/exports.map)
target_link_options(memtrace_runtime PRIVATE LINKER:--undefined=memtrace_call)
preloaded_library(memtrace_runtime)

add_library(memtrace-attach MODULE attach/entry.cpp)
target_link_libraries(memtrace-attach PRIVATE runtime_hooks runtime_mpi runtime_on_demand)
target_link_options(memtrace-attach PRIVATE LINKER:--undefined=memtrace_call)
preloaded_library(memtrace-attach)

add_library(memtrace-tool MODULE frameworks/tool_library.cpp)
set_target_properties(memtrace-tool PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
preloaded_library(memtrace-tool)

if(MEMTRACE_RUNTIME_ONLY)
  return()
endif()

include(mpi/Shims.cmake)
