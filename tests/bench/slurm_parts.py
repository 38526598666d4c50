"""What a site's dormant preload costs each command in a job."""
import os
import statistics
import time


def start_up_s(command, variables):
    silent = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    began = time.perf_counter()
    os.waitpid(os.posix_spawn(command[0], command, variables, file_actions=silent), 0)
    return time.perf_counter() - began


def dormant_start(build, say, turns=2000):
    dormant = {"MEMTRACE_DORMANT": "1"}
    kinds = {
        "none": dormant,
        "control": dormant,
        "pass-through": dormant | {"LD_PRELOAD": f"{build}/tests/bench/libpass_through.so"},
        "memtrace": dormant | {"LD_PRELOAD": f"{build}/lib/libmemtrace.so"},
    }
    for command, target in ((["/bin/true"], "at most 1.5x"), (["/bin/ls", "/"], "no target")):
        times = [[start_up_s(command, variables) for variables in kinds.values()] for _ in range(turns)]
        ratio = {name: statistics.median(row[column] / row[0] for row in times) for column, name in enumerate(kinds)}
        none_us = statistics.median(row[0] for row in times) * 1e6
        others = f"pass-through {ratio['pass-through']:.2f}x, control {ratio['control']:.2f}x, none {none_us:.0f} us"
        say(f"Start-up of {command[0]}, dormant", f"{ratio['memtrace']:.2f}x ({others})", target)
