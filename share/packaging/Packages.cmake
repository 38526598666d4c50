# `cpack --config build/CPackConfig.cmake -G DEB` or `-G TGZ`.
set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_CONTACT "The memtrace project")
set(CPACK_PACKAGE_DESCRIPTION [[
Records every rank's memory by call stack and over time, in one HDF5 file.
It names the line that leaks, and explains a peak or an out-of-memory death.]])
set(CPACK_PACKAGE_FILE_NAME memtrace-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_IGNORE_FILES /\\\\.git /node_modules/ ^${PROJECT_SOURCE_DIR}/build)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
