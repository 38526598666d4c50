"""Large real codes, and the memory that the kernel gives them with and without memtrace. For tests and benchmarks."""
import contextlib
import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import h5py
from cases import BUILD, SOURCE, lammps

MEMTRACE = BUILD / "bin/memtrace"
MIB = 1 << 20


def from_conda_forge(package):
    """Installs it once. Returns its folder, and the words that run a command there."""
    folder = BUILD / "codes" / package.partition("=")[0]
    if not folder.exists():
        subprocess.run(["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", package], check=True)
    return folder.resolve(), ["micromamba", "run", "-p", folder.resolve()]


@dataclass
class Code:
    launcher: list
    command: list
    result: str  # matches what it prints of its answer, which memtrace must not change
    site: str  # matches a function that allocates in it


def build_large_code(name="large_code", *options):
    source = SOURCE / "tests/programs/large_code.c"
    subprocess.run(["gcc", "-g", "-O1", "-Wl,--build-id=none", *options, source, "-o", name], check=True)
    return f"./{name}"


def large_code():
    return Code([], [build_large_code()], r"^", "hold_a_block")


def pytorch():
    _, inside = from_conda_forge("pytorch-cpu=2")
    script = (
        "import torch\nfor _ in range(1500): square = torch.ones(400, 400) @ torch.ones(400, 400)\nprint(square.sum())"
    )
    return Code(inside, ["python", "-c", script], r"tensor.*", "<module>")


def pytorch_training():
    """A small transformer, for a minute."""
    _, inside = from_conda_forge("pytorch-cpu=2")
    script = """import time, torch
model = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True), 4)
optimizer, end = torch.optim.AdamW(model.parameters()), time.monotonic() + 57
while time.monotonic() < end:
    batch = torch.randn(16, 128, 256)
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(batch), batch).backward()
    optimizer.step()"""
    return Code(inside, ["python", "-c", script], r"^", "<module>")


def quantum_espresso(cutoff=25, threshold=1e-4):
    """32 atoms of silicon on 2 ranks. The pseudopotential is from Debian's quantum-espresso-data."""
    _, inside = from_conda_forge("qe=7.5")
    corners = [(0, 0, 0), (0, 2, 2), (2, 0, 2), (2, 2, 0)]
    atoms = [
        f"Si {(4 * i + x + shift) / 8} {(4 * j + y + shift) / 8} {(z + shift) / 4}\n"
        for i in range(2)
        for j in range(2)
        for shift in range(2)
        for x, y, z in corners
    ]
    Path("silicon.in").write_text(
        "&control\n pseudo_dir='/usr/share/espresso/pseudo', tprnfor=.true., tstress=.true.\n/\n"
        f"&system\n ibrav=0, nat=32, ntyp=1, ecutwfc={cutoff}, nosym=.true.\n/\n&electrons\n conv_thr={threshold}\n/\n"
        "ATOMIC_SPECIES\nSi 28.086 Si.pz-vbc.UPF\nCELL_PARAMETERS angstrom\n10.86 0 0\n0 10.86 0\n0 0 5.43\n"
        f"K_POINTS gamma\nATOMIC_POSITIONS crystal\n{''.join(atoms)}"
    )
    return Code(
        [*inside, "mpirun", "-n", 2, "--mca", "btl", "self,sm"],
        ["pw.x", "-in", "silicon.in"],
        r"! +total energy += +\S+\.\d{4}",
        "wfc",
    )


def openfoam(seconds=0.1):
    """The tutorial's lid-driven cavity, on a finer mesh."""
    folder, inside = from_conda_forge("openfoam=2412")
    shutil.copytree(folder / "tutorials/incompressible/icoFoam/cavity/cavity", ".", dirs_exist_ok=True)
    for name, pattern, text in (
        ("blockMeshDict", r"\(20 20 1\)", "(100 100 1)"),
        ("controlDict", r"deltaT .*", "deltaT 0.001;"),
        ("controlDict", r"(?m)^endTime .*", f"endTime {seconds};"),
    ):
        Path("system", name).write_text(re.sub(pattern, text, Path("system", name).read_text()))
    subprocess.run([*inside, "blockMesh"], check=True, stdout=subprocess.DEVNULL)
    return Code(inside, ["icoFoam"], r"Courant Number.*", "Foam::")


def lammps_melt():
    command = lammps("melt", r"0 10 0 10 0 10", "0 20 " * 3)(Path())
    return Code(["mpirun", "-n", 2], command, r"(?ms)^Step.*?(?=^Loop)", "LAMMPS_NS::")


CODES = {make.__name__: make for make in (pytorch, quantum_espresso, openfoam, lammps_melt)}


def allowance(rss_alone):
    return rss_alone * 0.03 + 8 * MIB


def children(pid):
    with contextlib.suppress(OSError):
        return [int(word) for file in Path(f"/proc/{pid}/task").glob("*/children") for word in file.read_text().split()]
    return []


def timed_programs(pid):
    """The processes under this one that `time` started."""
    with contextlib.suppress(OSError):
        if Path(f"/proc/{pid}/comm").read_text() == "time\n":
            return children(pid)
    return [program for child in children(pid) for program in timed_programs(child)]


def rss_and_pss(pids):
    text = ""
    for pid in pids:
        with contextlib.suppress(OSError):
            text += Path(f"/proc/{pid}/smaps_rollup").read_text()
    return [sum(map(int, re.findall(rf"(?m)^{name}: +(\d+)", text))) * 1024 for name in ("Rss", "Pss")]


@dataclass
class Footprint:
    rss: list  # each rank's high-water mark, from the kernel, smallest first
    pss: int  # their sum, less what was shared when the sum was seen to be largest
    result: list

    def added_to(self, alone):
        """The most that a rank's RSS rose, and the most that it may."""
        return max((ours - truth, allowance(truth)) for ours, truth in zip(self.rss, alone.rss, strict=True))


def measure(code, *profiler, attach_at=None):
    """Runs it. With `attach_at`, memtrace attaches for a second once the ranks hold that many bytes."""
    Path("rss.txt").unlink(missing_ok=True)
    command = [*code.launcher, *profiler, "/usr/bin/time", "-a", "-o", "rss.txt", "-f", "%M", *code.command]
    variables = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONMALLOC": "pymalloc"}
    with open("printed.txt", "w") as printed:
        job = subprocess.Popen(list(map(str, command)), stdin=subprocess.DEVNULL, stdout=printed, env=variables)
    most = [0, 0]
    while job.poll() is None:
        pids = timed_programs(job.pid)
        most = max(most, rss_and_pss(pids))
        if attach_at is not None and most[0] >= attach_at:
            attach = [MEMTRACE, "attach", "-q", "--force", "-o", "job.h5", "--duration", "1"]
            subprocess.run([*attach, "--pid", ",".join(map(str, pids))], check=True)
            attach_at = None
        time.sleep(0.05)
    assert job.returncode == 0 and attach_at is None
    rss = sorted(int(word) * 1024 for word in Path("rss.txt").read_text().split())
    return Footprint(rss, sum(rss) - (most[0] - most[1]), re.findall(code.result, Path("printed.txt").read_text()))


def profiled(code, *options):
    return measure(code, MEMTRACE, "-q", "--force", "-o", "job.h5", *options)


def attached(code, alone):
    return measure(code, attach_at=sum(alone.rss) // 2)


def need():
    """What memtrace says that the last job needs."""
    with h5py.File("job.h5") as job:
        return int(job["ranks"]["peak_node_pss"].max())
