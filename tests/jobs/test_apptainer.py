"""The bundle and Apptainer, as a user without rights. The image is Debian 11, and the host an emulated machine."""
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, MIB, SOURCE, Report, line_of, run
from own_kernel import on_own_kernel
from systems import System, made, unpack_bundle

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("root", "namespaces")]

APPTAINER = BUILD / "apptainer"
DEBIAN = BUILD / "roots/bullseye"
# The image sees neither memtrace's folder, nor any file at the paths of its own programs.
HOST = f"""chmod 666 /dev/fuse; mkdir -p /opt /nonexistent; cp -r tools "/opt/my tools"; cp -r work /tmp/work
chown -R nobody /nonexistent /tmp/work; cd /tmp/work; status=0
PATH="/opt/my tools/bin:$PATH:{APPTAINER}/bin" HOME=/nonexistent \\
  setpriv --reuid=65534 --regid=65534 --clear-groups bash -exc "$1" || status=$?
cp *.h5 *.txt $CLUSTER_DIR 2>/dev/null || true; exit $status"""

# These programs stay until the file has their site.
UNTIL_NAMED = """until_named() {
  until memtrace report $1.h5 2>/dev/null | grep "$2"; do sleep 1; done
  jobs=$(jobs -p); touch go; for job in $jobs; do wait $job; done; rm go ready.*
}
"""


def in_machine(script, with_memtrace=False):
    """The script starts beside app.sif, which has a shell, libc, and our programs in /opt."""
    system = System(made(DEBIAN))
    system.build(*(SOURCE / f"tests/programs/{name}.c" for name in ("resident", "attached", "mpi_c")))
    for folder in ("bin", "etc", "opt", "lib64", "lib/x86_64-linux-gnu", "../work"):
        os.makedirs(f"image/{folder}")
    glibc = (f"lib/x86_64-linux-gnu/lib{name}.so.?" for name in ("c", "m", "dl", "pthread", "rt", "resolv", "util"))
    for pattern in ("bin/sh", *glibc):
        for file in DEBIAN.glob(pattern):
            shutil.copy(file, "image" / file.relative_to(DEBIAN))
    shutil.copy(DEBIAN / "lib/x86_64-linux-gnu/ld-linux-x86-64.so.2", "image/lib64")
    for name in ("resident", "attached"):
        shutil.copy(f"home/{name}", "image/opt")
    shutil.copy("home/mpi_c", "work")
    run("musl-gcc", SOURCE / "tests/programs/resident.c", "-o", "image/opt/on_musl")
    shutil.copy("/lib/ld-musl-x86_64.so.1", "image/lib")
    unpack_bundle("tools")
    if with_memtrace:
        shutil.copytree("tools", "image/opt/memtrace")
    path = {"PATH": f"{os.environ['PATH']}:{made(APPTAINER)}/bin"}
    run("apptainer", "build", "--mksquashfs-args", "-noD -noF", "work/app.sif", "image", env=path)
    return on_own_kernel(
        HOST, UNTIL_NAMED + script, show=[APPTAINER, DEBIAN], modules="fuse overlay", steady=True, timeout=2400
    )


def assert_sites_of_the_image(name, ranks):
    report = Report(file=f"{name}.h5")
    site = report.site("hold_heap")
    assert (site["ranks"], site["live"], site["module"]) == (ranks, len(ranks) * 20 * MIB, "resident"), name
    assert site["line"] > 0 and report.job["complete"] and report["gaps"] == [], name
    assert all(rank["peak"]["heap"] >= 20 * MIB and rank["peak"]["rss"] >= 20 * MIB for rank in report.ranks), name
    assert all(site["allocated"] <= len(ranks) * 20 * MIB for site in report.sites), "the engine's own are left out"


def test_memtrace_before_the_engine_gives_lines_from_inside_the_image():
    said = in_machine(
        """memtrace -o plain.h5 apptainer exec app.sif /opt/resident hold 20
        program="--bind $PWD --cwd $PWD app.sif /opt/resident hold_and_wait 20"
        mpirun -n 2 memtrace -o contained.h5 apptainer exec --cleanenv --contain $program &
        until_named contained '0-1 *hold_heap'
        memtrace -o all.h5 apptainer exec --containall $program &
        until_named all hold_heap
        memtrace -o status.h5 apptainer exec app.sif sh -c 'exit 7' || [ $? = 7 ]
        memtrace -o musl.h5 apptainer exec app.sif /opt/on_musl hold 20"""
    )
    assert_sites_of_the_image("plain", [0])
    assert_sites_of_the_image("contained", [0, 1])
    assert_sites_of_the_image("all", [0])
    assert Report(file="musl.h5")["gaps"] and "static" not in said and "ERROR" not in said


def test_the_images_own_mpi_under_the_hosts_mpirun():
    mpirun = "mpirun -n 2 --mca btl self,tcp --mca btl_tcp_if_include lo"
    said = in_machine(f"{mpirun} memtrace -o job.h5 apptainer exec {DEBIAN} ./mpi_c plain")
    site = Report().site("hold_by_rank")
    assert (site["live"], site["line"]) == (3 * MIB, line_of("mpi_c.c", "hold"))
    assert "sum 1" in said and Report().job["complete"] and Report()["gaps"] == []


def test_memtrace_inside_the_image():
    said = in_machine(
        """inside="--bind $PWD --cwd $PWD app.sif /opt/memtrace/bin/memtrace" program="/opt/resident hold_and_wait 20"
        mpirun -n 2 apptainer exec --contain $inside -o contained.h5 $program &
        until_named contained '0-1 *hold_heap'
        mpirun -n 2 apptainer exec $inside -o plain.h5 $program &
        until_named plain '0-1 *hold_heap'
        mpirun -n 1 apptainer exec --cleanenv $inside -o clean.h5 $program &
        until_named clean hold_heap""",
        with_memtrace=True,
    )
    assert_sites_of_the_image("plain", [0, 1])
    assert_sites_of_the_image("contained", [0, 1])
    assert_sites_of_the_image("clean", [0])
    assert "do not share /dev/shm" in said and "the container hides Open MPI's variables" in said


def test_an_attach_from_outside():
    in_machine(
        """attach() {
          name=$1 by=$2; shift 2
          mpirun -n 1 apptainer exec "$@" --bind $PWD --cwd $PWD app.sif /opt/attached leak &
          until [ -e ready.0 ]; do sleep 1; done
          [ $by = --name ] && target=attached || target=$!
          memtrace attach $by $target -o $name.h5 &
          until_named $name keep_a_block
        }
        attach plain --mpirun
        attach contained --mpirun --contain
        attach all --name --containall"""
    )
    for name in ("plain", "contained", "all"):
        site = Report(file=f"{name}.h5").site("keep_a_block")
        assert site["line"] == line_of("attached.c", "keep") and site["allocated"] % 50000 == 0


def test_doctor_tries_an_image_and_the_programs_in_it():
    in_machine("memtrace doctor app.sif app.sif:/opt/resident app.sif:/opt/on_musl app.sif:/absent >doctor.txt")
    found = re.findall(r"^(\S+) +image +(.*)", Path("doctor.txt").read_text(), re.MULTILINE)
    expected = [("ok", "was profiled"), ("ok", "debug information"), ("FAULT", "uses musl"), ("FAULT", "No such file")]
    for (state, words), (right_state, cause) in zip(found, expected, strict=True):
        assert state == right_state and cause in words
