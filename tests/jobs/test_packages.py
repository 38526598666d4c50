"""Each way to install memtrace ends in the main job, run outside the checkout."""
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, EXAMPLES, MEMTRACE, OUTPUT, SOURCE, Report, profile, run

MAIN_JOB = f"""mpirun -n 4 memtrace -o {OUTPUT} ./halo_leak 500
memtrace report {OUTPUT} --html job.html
SLURM_CONF=absent memtrace doctor"""
LONG_S = 3600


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
        assert all(int(minor) <= 17 for minor in re.findall(r"GLIBC_2\.(\d+)", said)) and "GLIBC_ABI" not in said


def test_a_program_on_musl_runs_as_it_would_have():
    source = (
        "#include <stdio.h>\n#include <stdlib.h>\nint main(void) { puts(realloc(calloc(1, 9), 1 << 20)); return 7; }"
    )
    Path("app.c").write_text(source)
    run("musl-gcc", "app.c", "-o", "app")
    for command in (["./app"], ["sh", "-c", "./app; exit"]):
        assert run(MEMTRACE, "--force", "-o", OUTPUT, *command, status=7).stdout == "\n"
