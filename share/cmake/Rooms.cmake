# A room is one folder and one target. It sees the headers of the rooms that it USES and no others,
# so an include that points the wrong way does not compile.

add_library(memtrace_warnings INTERFACE)
target_compile_options(memtrace_warnings INTERFACE -Wall -Wextra -Wshadow $<$<BOOL:${MEMTRACE_WERROR}>:-Werror>)

add_library(memtrace_sanitizers INTERFACE)
if(MEMTRACE_SANITIZE)
  target_compile_options(memtrace_sanitizers INTERFACE -fsanitize=${MEMTRACE_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(memtrace_sanitizers INTERFACE -fsanitize=${MEMTRACE_SANITIZE})
endif()

# memtrace_room(FOLDER [SOURCES file...] [USES target...]) makes the target <parent folder>_<last folder>.
# Without SOURCES, it takes every .cpp file in the folder.
function(memtrace_room folder)
  cmake_parse_arguments(ROOM "" "" "SOURCES;USES" ${ARGN})
  set(place ${CMAKE_CURRENT_SOURCE_DIR}/${folder})
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${place})
  string(REGEX REPLACE "^(.*/)?([^/]+)/([^/]+)$" "\\2_\\3" name ${path})
  get_filename_component(parent ${path} DIRECTORY)
  set(view ${PROJECT_BINARY_DIR}/rooms/${name})
  file(MAKE_DIRECTORY ${view}/${parent})
  file(CREATE_LINK ${place} ${view}/${path} SYMBOLIC)

  if(NOT ROOM_SOURCES)
    file(GLOB ROOM_SOURCES CONFIGURE_DEPENDS RELATIVE ${place} ${place}/*.cpp)
  endif()
  if(NOT ROOM_SOURCES)
    add_library(${name} INTERFACE)
    target_include_directories(${name} INTERFACE ${view})
    target_link_libraries(${name} INTERFACE ${ROOM_USES})
    return()
  endif()
  list(TRANSFORM ROOM_SOURCES PREPEND ${folder}/)
  add_library(${name} STATIC ${ROOM_SOURCES})
  target_include_directories(${name} PUBLIC ${view})
  target_link_libraries(${name} PUBLIC ${ROOM_USES} PRIVATE memtrace_warnings ${ROOM_OPTIONS})
endfunction()

# A library of the messages in NAME.proto, whose header is included by its path in the source tree.
function(memtrace_messages target name)
  file(RELATIVE_PATH top ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(generated ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${generated})
  add_custom_command(
    OUTPUT ${generated}/${top}/${name}.pb.cc ${generated}/${top}/${name}.pb.h
    COMMAND protobuf::protoc --cpp_out=${generated} -I${PROJECT_SOURCE_DIR} ${top}/${name}.proto
    DEPENDS ${name}.proto)
  add_library(${target} STATIC ${generated}/${top}/${name}.pb.cc)
  target_include_directories(${target} SYSTEM PUBLIC ${generated})
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf-lite PRIVATE memtrace_sanitizers)
  set_target_properties(${target} PROPERTIES UNITY_BUILD OFF)
endfunction()

# The build folder has the layout of an installation, so the parts find each other in both by relative paths.
function(memtrace_install target folder)
  set_target_properties(${target} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}
    INSTALL_RPATH_USE_LINK_PATH ON)
  target_link_libraries(${target} PRIVATE memtrace_warnings ${ROOM_OPTIONS})
  target_link_options(${target} PRIVATE LINKER:--as-needed)
  install(TARGETS ${target} DESTINATION ${folder})
endfunction()
