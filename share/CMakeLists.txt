# What is installed beside the programs.
add_subdirectory(slurm)

set(built ${PROJECT_BINARY_DIR}/share)

# The last of the scripts is the one that the page names.
function(memtrace_page name source)
  set(scripts text.js dom.js start.js chart.js ${ARGN})
  list(TRANSFORM scripts PREPEND report/ OUTPUT_VARIABLE page_sources)
  add_custom_command(
    OUTPUT ${built}/memtrace/${name}.html
    COMMAND ${CMAKE_COMMAND} -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/report -DPAGE=${source} "-DSCRIPTS=${scripts}"
            -DD3=${MEMTRACE_D3} -DOUTPUT=${built}/memtrace/${name}.html -P ${CMAKE_CURRENT_SOURCE_DIR}/cmake/MakePage.cmake
    DEPENDS report/${source} report/page.css ${page_sources} ${MEMTRACE_D3} cmake/MakePage.cmake
    VERBATIM)
  add_custom_target(${name}_page DEPENDS ${built}/memtrace/${name}.html)
  add_dependencies(memtrace ${name}_page)
  install(FILES ${built}/memtrace/${name}.html DESTINATION share/memtrace)
endfunction()
memtrace_page(report page.html model.js verdict.js chooser.js regions.js timeline.js heat.js peak.js flame.js sites.js
              panels.js main.js)
memtrace_page(jobs jobs.html runs.js jobs.js)

add_custom_command(OUTPUT ${built}/memtrace.1 COMMAND memtrace-commands help --man > ${built}/memtrace.1
                   DEPENDS memtrace-commands)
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
