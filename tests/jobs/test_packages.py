"""Each way to install memtrace ends in the main job, run outside the checkout."""
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, EXAMPLES, KNOWN, MIB, OUTPUT, SOURCE, Report, profile, run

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


@pytest.mark.full
def test_the_runtime_builds_against_glibc_2_17_and_records():
    tools = BUILD / "glibc-2.17"
    if not tools.exists():
        packages = ["gxx_linux-64=12", "sysroot_linux-64=2.17"]
        run("micromamba", "create", "-qy", "-p", tools, "-c", "conda-forge", *packages, timeout=LONG_S)
    os.mkdir("headers")
    shutil.copy("/usr/include/xxhash.h", "headers")
    shutil.copytree("/usr/include/CL", "headers/CL")
    compilers = {"CC": tools / "bin/x86_64-conda-linux-gnu-gcc", "CXX": tools / "bin/x86_64-conda-linux-gnu-g++"}
    options = [
        "-DMEMTRACE_RUNTIME_ONLY=ON",
        *(f"-D{name}_INCLUDE_DIR={Path.cwd()}/headers" for name in ("XXHASH", "OPENCL")),
    ]
    run("cmake", "-S", SOURCE, "-B", "old", *options, env=compilers)
    run("cmake", "--build", "old", timeout=LONG_S)

    run("cmake", "--install", BUILD, "--prefix", Path.cwd() / "prefix")
    for name in ("libmemtrace.so", "libmemtrace-attach.so"):
        versions = re.findall(r"GLIBC_2\.(\d+)", run("readelf", "-V", f"old/lib/{name}").stdout)
        assert max(map(int, versions)) <= 17
        shutil.copy(f"old/lib/{name}", "prefix/lib")
    run("prefix/bin/memtrace", "-o", OUTPUT, KNOWN, "totals")
    assert Report().site("spike")["at_peak"] == 64 * MIB
    assert re.search(r"^ok +ptrace", run("prefix/bin/memtrace", "doctor", env={"PATH": "/absent"}).stdout, re.MULTILINE)
