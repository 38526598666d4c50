# In share/packaging, debian-packages.sh and conda-build.txt name the packages that have these.
find_package(Threads REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
if(MEMTRACE_RUNTIME_ONLY)
  return()
endif()

find_package(PkgConfig REQUIRED)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Protobuf REQUIRED)
find_package(HDF5 REQUIRED COMPONENTS C)
find_package(ZLIB REQUIRED)
if(NOT CMAKE_CROSSCOMPILING)
  find_package(MPI REQUIRED COMPONENTS C)
endif()
pkg_check_modules(NCURSES REQUIRED IMPORTED_TARGET ncursesw)
pkg_check_modules(ZMQ REQUIRED IMPORTED_TARGET libzmq)
pkg_check_modules(DW REQUIRED IMPORTED_TARGET libdw>=0.188 libelf)

# Not linked: the shim finds this library at run time.
pkg_check_modules(PMIX REQUIRED pmix)

find_path(CPPZMQ_INCLUDE_DIR zmq.hpp REQUIRED)
find_library(IBERTY_LIBRARY iberty PATHS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} REQUIRED)

find_file(MEMTRACE_D3 d3.min.js PATHS /usr/share/nodejs/d3/dist REQUIRED DOC "d3 version 5, for the HTML report")
