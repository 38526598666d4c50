# What is installed beside the programs.
add_subdirectory(slurm)

set(built ${PROJECT_BINARY_DIR}/share)

set(scripts text.js dom.js model.js chart.js verdict.js chooser.js regions.js timeline.js heat.js peak.js flame.js
            sites.js panels.js main.js)
list(TRANSFORM scripts PREPEND report/ OUTPUT_VARIABLE page_sources)
add_custom_command(
  OUTPUT ${built}/memtrace/report.html
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/report "-DSCRIPTS=${scripts}" -DD3=${MEMTRACE_D3}
          -DOUTPUT=${built}/memtrace/report.html -P ${CMAKE_CURRENT_SOURCE_DIR}/cmake/MakePage.cmake
  DEPENDS report/page.html report/page.css ${page_sources} ${MEMTRACE_D3} cmake/MakePage.cmake
  VERBATIM)
add_custom_target(report_page DEPENDS ${built}/memtrace/report.html)
add_dependencies(memtrace report_page)
install(FILES ${built}/memtrace/report.html DESTINATION share/memtrace)

add_custom_command(OUTPUT ${built}/memtrace.1 COMMAND memtrace help --man > ${built}/memtrace.1 DEPENDS memtrace)
add_custom_target(man_page ALL DEPENDS ${built}/memtrace.1)
install(FILES ${built}/memtrace.1 DESTINATION share/man/man1)
install(FILES completions/memtrace.bash DESTINATION share/bash-completion/completions RENAME memtrace)
install(FILES ../README.md DESTINATION share/doc/memtrace)
install(DIRECTORY ../docs DESTINATION share/doc/memtrace)
install(FILES packaging/modulefile.tcl DESTINATION share/modulefiles/memtrace RENAME ${PROJECT_VERSION})

# For find_package(memtrace).
include(CMakePackageConfigHelpers)
add_library(memtrace_header INTERFACE)
target_include_directories(memtrace_header INTERFACE $<INSTALL_INTERFACE:include>)
target_link_libraries(memtrace_header INTERFACE ${CMAKE_DL_LIBS})
set_target_properties(memtrace_header PROPERTIES EXPORT_NAME memtrace)
install(TARGETS memtrace_header EXPORT memtrace)
install(EXPORT memtrace NAMESPACE memtrace:: FILE memtraceConfig.cmake DESTINATION lib/cmake/memtrace)
write_basic_package_version_file(memtraceConfigVersion.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/memtraceConfigVersion.cmake DESTINATION lib/cmake/memtrace)

include(packaging/Packages.cmake)
