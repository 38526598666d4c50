"""What the most demanding programs cost, in time and in memory."""
import measure
from setting import BUILD, LOOP, MEMTRACE, MIB, PROGRAMS, ask, say

KIB = 1 << 10
PATTERNS = (
    ("tight", 1, 600 * KIB),
    ("tight", 2, 600 * KIB),
    ("growing", 1, MIB),
    ("mixed", 1, 600 * KIB),
    ("tight", 1, 400 * KIB),
    ("tight", 1, 16 * KIB),
    ("tight", 1, 1000),
    ("mixed", 1, 64 * KIB),
    ("mapping", 1, 64 * KIB),
)


def against_none(work, command, cores, target, **options):
    ratios, base_ns = measure.paired_ratios({"none": command, "memtrace": [*MEMTRACE, *command]}, cores, **options)
    say(work, f"{ratios['memtrace']:.2f}x of {base_ns:,.1f} ns", target)


def patterns():
    for kind, threads, size in PATTERNS:
        work = f"{kind}, {size:,} bytes, {threads} thread(s)"
        # However busy the machine is, these spend the starting credit.
        warm_rounds = {"mapping": 0, "mixed": 1_500_000}.get(kind, 5_000_000)
        cores = "0" if threads == 1 else "0,1"
        against_none(work, [LOOP, kind, threads, 0, size], cores, "at most 1.3x", lives=3, warm_rounds=warm_rounds)


def children():
    for kind, target in (("exec", "at most 1.6x"), ("fork", "at most 1.2x"), ("busy_fork", "no target")):
        against_none(kind, [BUILD / "tests/bench/spawn", kind], "0,1", target, lives=3, turns=200)


def many_stacks():
    program = [PROGRAMS / "demanding", "many_stacks", 100_000, "blocks"]
    measure.start([*MEMTRACE, *program])
    _, peaks = measure.reap_all()
    own = ask("report")["ranks"][0]["overhead"]["bytes"]
    helpers = ", ".join(f"{name} {size / MIB:.0f}" for name, size in peaks.items() if name.startswith("memtrace-"))
    say("100,000 stacks, 100 deep", f"{own / MIB:.1f} MiB in the process ({helpers})", "at most 32 MiB")


PARTS = [patterns, children, many_stacks]
