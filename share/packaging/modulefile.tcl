#%Module1.0
# For Environment Modules and Lmod. It finds the installation from its own place, so link to it rather than copy it.
module-whatis "An MPI-aware memory profiler"
proc ModulesHelp {} {
    puts stderr "Write `mpirun -n 4 memtrace ./app`, then `memtrace report FILE`. See `man memtrace`."
}
conflict memtrace

# Only a path's folders are resolved, so one more name makes this file one of them.
set prefix [file normalize $ModulesCurrentModulefile/link]
for {set level 0} {$level < 5} {incr level} {
    set prefix [file dirname $prefix]
}

setenv MEMTRACE_ROOT $prefix
prepend-path PATH $prefix/bin
prepend-path CPATH $prefix/include
prepend-path CMAKE_PREFIX_PATH $prefix
