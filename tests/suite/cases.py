"""The scored suite's programs, with the truth about each."""
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MEMTRACE_BUILD", SOURCE / "build"))
ALL = "all"


@dataclass
class Case:
    name: str
    leaking: object = ()  # a tuple of ranks, or ALL
    ranks: int = 4
    kind: str = "heap"
    on_two_hosts: bool = False
    cut_after_s: float = 0
    make_command: object = None

    @property
    def source(self):
        found = [path for folder in ("tests/suite", "examples") for path in (SOURCE / folder).glob(f"{self.name}.*")]
        return found[0] if found else None

    @property
    def leaking_ranks(self):
        return list(range(self.ranks) if self.leaking == ALL else self.leaking)

    @property
    def line(self):
        """None where no line is to blame."""
        lines = self.source.read_text().splitlines() if self.source else []
        return next((number for number, text in enumerate(lines, 1) if text.endswith("the leak")), None)

    def command(self, folder):
        if self.make_command:
            return self.make_command(folder)
        if self.source.suffix == ".py":
            return [sys.executable, self.source]
        return [BUILD / self.source.parent.relative_to(SOURCE) / self.name]

    def mistake_in(self, result):
        """What is wrong with the JSON of `memtrace leaks`, or None."""
        found = result["leaks"]
        if not self.leaking:
            return f"false alarm at {found[0]['function']}:{found[0]['line']}" if found else None
        if not found:
            return f"missed: {result['verdict']}"
        first = found[0]
        place = (Path(first["file"] or "").name, first["line"])
        if place != ((self.source.name, self.line) if self.line else ("", None)):
            return f"names {first['function']} at {place}"
        return (
            None
            if (first["ranks"], first["kind"]) == (self.leaking_ranks, self.kind)
            else f"{first['kind']} on {first['ranks']}"
        )


def lammps(example, pattern, replacement):
    def make_command(folder):
        text = Path(f"/usr/share/lammps/examples/{example}/in.{example}").read_text()
        (folder / "in.lammps").write_text(re.sub(pattern, replacement, text))
        return ["lmp", "-in", "in.lammps", "-log", "none"]

    return make_command


def hpcc(folder):
    text = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt").read_text()
    (folder / "hpccinf.txt").write_text(re.sub(r"2( +Ps)", r"1\1", re.sub(r"1000( +Ns)", r"3000\1", text)))
    return ["hpcc"]


MELT = lammps("melt", r"run\s+250", "run 12000")
POUR = lammps("pour", r"^$", "")

CASES = [
    Case("steady", ALL),
    Case("one_of_eight", (5,), ranks=8),
    Case("even_ranks", (0, 2)),
    Case("one_node", (2, 3), on_two_hosts=True),
    Case("bursts", ALL),
    Case("late", (1,)),
    Case("history_vector", ALL),
    Case("freed_at_exit", ALL),
    Case("tiny_under_churn", (0,), ranks=2),
    Case("behind_xmalloc", ALL),
    Case("recursion", ALL),
    Case("mappings", (3,), kind="mapped"),
    Case("pointer_leak", ALL),
    Case("numpy_leak", (1,)),
    Case("python_objects", ALL, ranks=2, kind="mapped"),
    Case("slow_beside_large", ALL, ranks=2),
    Case("killed", (2,)),
    Case("growing_buffer", ALL),
    Case("under_sawtooth", ALL),
    Case("cache_still_filling", ALL),
    Case("inside_a_library", ALL),
    Case("communicator_leak", ALL, kind="mpi_object"),
    Case("datatypes", ALL, kind="mpi_object"),
    Case("requests", (1,), kind="mpi_object"),
    Case("backlog", (1,), ranks=2),
    Case("one_large"),
    Case("ramp"),
    Case("cache_levels_off"),
    Case("sawtooth"),
    Case("phases"),
    Case("random_walk", ranks=8),
    Case("rank_0_holds_more"),
    Case("idle"),
    Case("moves_between_sites"),
    Case("turnover", ranks=2),
    Case("tidy_objects"),
    Case("hpcc", ranks=2, make_command=hpcc),
    Case("lammps_melt", ranks=2, make_command=MELT),
    Case("lammps_melt_cut", ranks=2, make_command=MELT, cut_after_s=5),
    Case("lammps_pour", ranks=2, make_command=POUR),
    Case("lammps_pour_cut", ranks=2, make_command=POUR, cut_after_s=5),
]
