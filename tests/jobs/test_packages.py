"""Each way to install memtrace ends in the main job, run outside the checkout."""
import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, EXAMPLES, MEMTRACE, MIB, OUTPUT, SOURCE, Report, Running, profile, run, wait_until

MAIN_JOB = f"""mpirun -n 4 memtrace -o {OUTPUT} ./halo_leak 500
memtrace report {OUTPUT} --html job.html
SLURM_CONF=absent memtrace doctor"""
LONG_S = 3600
CONDA = SOURCE / "build-conda/tools"


def run_main_job(preparation, *wrapper):
    shutil.copy(EXAMPLES / "halo_leak", ".")
    said = run(*wrapper, "bash", "-ec", f"{preparation}\n{MAIN_JOB}", timeout=600).stdout
    leak = Report()["leaks"][0]
    assert (leak["function"], leak["ranks"]) == ("exchange_halo", [2]) and "d3js.org" in Path("job.html").read_text()
    assert re.search(r"^ok +install .*\nok +self-test", said, re.MULTILINE)
    return said


def pack(generator, pattern):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", Path.cwd(), timeout=600)
    (package,) = Path().glob(pattern)
    return package


def test_find_package_gives_the_header_after_a_move():
    run("cmake", "--install", BUILD, "--prefix", Path.cwd() / "first")
    os.rename("first", "moved")
    Path("app.c").write_text('#include <memtrace.h>\nint main(void) { memtrace_mark("found"); }\n')
    Path("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nfind_package(memtrace 0.1 REQUIRED)\n"
        "add_executable(app app.c)\ntarget_link_libraries(app PRIVATE memtrace::memtrace)\n"
    )
    run("cmake", "-S", ".", "-B", "out", f"-DCMAKE_PREFIX_PATH={Path.cwd()}/moved")
    run("cmake", "--build", "out")
    assert [mark["name"] for mark in profile("out/app").ranks[0]["marks"]] == ["found"]


@pytest.mark.full
@pytest.mark.usefixtures("root", "namespaces")
def test_the_debian_package_installs():
    """Into overlays, which only the test sees."""
    package = pack("DEB", "memtrace_*.deb")
    assert "libzmq5" in re.findall(r"[\w.+-]+", run("dpkg-deb", "-f", package, "Depends").stdout)
    preparation = f"""mkdir layers; mount -t tmpfs tmpfs layers
    for folder in /usr /var; do
      layer=$PWD/layers$folder; mkdir -p $layer/upper $layer/work
      mount -t overlay overlay -o lowerdir=$folder,upperdir=$layer/upper,workdir=$layer/work $folder
    done
    dpkg --no-triggers -i {package}
    dpkg -L memtrace
    PATH=/usr/bin:/bin"""
    said = run_main_job(preparation, "unshare", "--mount")
    assert " in /usr\n" in said and "/usr/share/bash-completion/completions/memtrace\n" in said
    assert not Path("/usr/bin/memtrace").exists()


@pytest.mark.full
def test_the_tarball_works_anywhere_through_a_link_to_its_module_file():
    os.makedirs("modules/memtrace")
    os.mkdir("anywhere")
    run("tar", "-xf", pack("TGZ", "memtrace-*.tar.gz"), "-C", "anywhere", "--strip-components=1")
    (module,) = Path("anywhere/share/modulefiles/memtrace").iterdir()
    os.symlink(module.resolve(), f"modules/memtrace/{module.name}")
    said = run_main_job("source /usr/share/modules/init/bash; module use $PWD/modules; module load memtrace")
    assert f" in {Path.cwd()}/anywhere\n" in said


@pytest.mark.full
def test_a_clone_builds_with_no_network_and_no_node_js(namespaces):
    run("git", "clone", "-q", SOURCE.as_uri(), "clone")
    os.mkdir("forbidden")
    for name in ("node", "nodejs", "npm", "npx"):
        os.symlink("/bin/false", f"forbidden/{name}")
    build = (
        'cmake -S clone -B built && cmake --build built -j "$(nproc)" && cmake --install built --prefix "$PWD/prefix"'
    )
    run(*namespaces, "--net", "bash", "-c", f"ip link set lo up; PATH=$PWD/forbidden:$PATH; {build}", timeout=LONG_S)
    shutil.rmtree("clone")
    shutil.rmtree("built")
    run_main_job("PATH=$PWD/prefix/bin:$PATH")


def test_what_is_loaded_into_a_program_asks_for_nothing_but_glibc_2_17():
    libraries = list(BUILD.glob("lib/libmemtrace*.so"))
    assert len(libraries) >= 3
    for library in libraries:
        said = run("readelf", "-dV", library).stdout
        assert set(re.findall(r"NEEDED.*\[(.*)\]", said)) <= {"libc.so.6", "libdl.so.2"} and "old_libdl" not in said
        assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", said)) <= 17 and "GLIBC_ABI" not in said


def test_a_program_on_musl_runs_as_it_would_have():
    source = (
        "#include <stdio.h>\n#include <stdlib.h>\nint main(void) { puts(realloc(calloc(1, 9), 1 << 20)); return 7; }"
    )
    Path("app.c").write_text(source)
    run("musl-gcc", "app.c", "-o", "app")
    for command in (["./app"], ["sh", "-c", "./app; exit"]):
        assert run(MEMTRACE, "--force", "-o", OUTPUT, *command, status=7).stdout == "\n"


@pytest.fixture(scope="module")
def bundle():
    archive = BUILD / "bundle.tar.gz"
    subprocess.run([SOURCE / "share/packaging/bundle.sh", archive], check=True)
    return archive


@pytest.mark.full
@pytest.mark.usefixtures("root", "namespaces")
@pytest.mark.parametrize("runtime", ["its own", "this build's"])
def test_the_bundle_works_for_a_user_without_rights_in_a_root_that_has_only_glibc_2_17(bundle, runtime):
    shutil.copytree(CONDA / "x86_64-conda-linux-gnu/sysroot/lib64", "root/lib64", symlinks=True)
    for folder in ("dev", "proc", "tmp", "my tools", "hostile"):
        os.makedirs(f"root/{folder}")
    os.chmod("root/tmp", 0o1777)
    run("tar", "-xf", bundle, "-C", "root/my tools", "--strip-components=1")
    for library in Path("root/my tools/lib/memtrace").iterdir():
        Path("root/hostile", library.name).write_text("the user's own, of another version")
    for library in BUILD.glob("lib/*.so") if runtime == "this build's" else []:
        shutil.copy(library, "root/my tools/lib")
    for name in ("resident", "attached"):
        source = SOURCE / f"tests/programs/{name}.c"
        run(CONDA / "bin/x86_64-conda-linux-gnu-gcc", "-g", "-O1", "-pthread", source, "-ldl", "-o", f"root/{name}")

    os.mkdir("shm")
    os.chmod("shm", 0o1777)
    mounts = "mount --rbind /dev root/dev; mount --bind shm root/dev/shm; mount -t proc proc root/proc"
    system = Running("unshare", "--mount", "sh", "-ec", f"{mounts}; touch mounted; exec sleep infinity")
    wait_until(Path("mounted").exists)

    def inside(*command):
        enter = ["nsenter", "--target", system.pid, "--mount", "unshare", "--root", Path.cwd() / "root", "--wd", "/tmp"]
        variables = {"TMPDIR": "/tmp", "LD_LIBRARY_PATH": "/hostile"}
        return Running(*enter, "--setuid", 65534, "--setgid", 65534, *command, env=variables)

    def answer(command, file, *options):
        return json.loads(inside(memtrace, command, file, "--json", *options).wait().stdout)

    memtrace = "/my tools/bin/memtrace"
    job = inside(memtrace, "-o", "leak.h5", "/resident", "grow")
    wait_until(lambda: Path("root/tmp/leak.h5").exists() and answer("leaks", "leak.h5")["leaks"])
    Path("root/tmp/go").touch()
    assert "hold_heap" in job.wait().stderr
    os.remove("root/tmp/go")
    (leak,) = answer("leaks", "leak.h5")["leaks"]
    assert [frame["function"] for frame in leak["stack"]] == ["hold_heap", "grow", "main"] and leak["line"] > 0
    inside(memtrace, "report", "leak.h5", "--html", "leak.html").wait()
    assert "hold_heap" in inside(memtrace, "leaks", "leak.h5").wait().stdout
    assert "d3js.org" in Path("root/tmp/leak.html").read_text()

    inside(memtrace, "-o", "oom.h5", "/resident", "refused", MIB, "limited").wait(status=-signal.SIGABRT)
    wait_until(lambda: Path("root/tmp/oom.h5").exists() and answer("report", "oom.h5")["job"]["complete"])
    assert "grow_until_refused" in inside(memtrace, "oom", "oom.h5").wait().stdout

    job = inside("/attached", "leak")
    wait_until(Path("root/tmp/ready.0").exists)
    inside(memtrace, "attach", "--pid", job.pid, "--duration", "1", "-o", "attach.h5").wait()
    assert "keep_a_block" in [site["function"] for site in answer("report", "attach.h5", "--all")["sites"]]
    assert "lib/memtrace/" not in Path(f"/proc/{job.pid}/maps").read_text()
    Path("root/tmp/go").touch()
    job.wait()


@pytest.mark.full
def test_the_bundle_is_small_has_its_licences_and_profiles_the_systems_own_mpis(bundle):
    assert bundle.stat().st_size < 40 * MIB
    run("tar", "-xf", bundle)
    (top,) = Path.cwd().glob("memtrace-*")
    licences = {re.sub(r"-\d.*", "", folder.name) for folder in (top / "share/doc/memtrace/licences").iterdir()}
    assert {"hdf5", "zeromq", "elfutils", "libstdcxx", "d3"} <= licences
    run_main_job(f"PATH={top}/bin:$PATH")
    for mpi in ("openmpi", "mpich"):
        run(f"mpicc.{mpi}", "-g", SOURCE / "examples/communicator_leak.c", "-o", mpi)
        run(f"mpirun.{mpi}", "-n", 2, top / "bin/memtrace", "-o", f"{mpi}.h5", f"./{mpi}")
        assert any(site["kind"] == "mpi_object" for site in Report(file=f"{mpi}.h5").sites)
