"""The recipe for Spack 1.0. It builds the last commit of the checkout that it lies in."""
from pathlib import Path

from spack.package import conflicts, depends_on, join_path, requires, resource, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Memtrace(CMakePackage):
    """An MPI-aware memory profiler. It names the line that leaks, and explains a peak or an out-of-memory death."""

    git = Path(__file__).resolve().parents[6].as_uri()
    version("main", branch="main")

    resource(
        name="d3",
        url="https://d3js.org/d3.v5.min.js",
        sha256="5dbe924b3847df010f0b8572dd6ef42ea87d6370eeff72b13ea236247412a53c",
        expand=False,
        placement={"d3.v5.min.js": "d3.min.js"},
    )

    requires("platform=linux")
    conflicts("%gcc@:11", msg="memtrace needs the C++20 library of GCC 12")

    for tool in ("c", "cxx", "cmake@3.22:", "pkgconfig", "cli11@2.1:", "nlohmann-json", "cppzmq", "xxhash"):
        depends_on(tool, type="build")
    # The releases that memtrace is built with elsewhere. The helpers must link no MPI.
    for library in ("hdf5@1.10:1.14~mpi", "fmt@9", "spdlog@1.10:1.12", "protobuf@21"):
        depends_on(library)
    for library in ("mpi", "pmix", "libzmq+libsodium", "elfutils@0.188:", "libiberty+pic", "zlib-api", "ncurses"):
        depends_on(library)

    depends_on("opencl-c-headers", type="build")

    def cmake_args(self) -> list[str]:
        return [
            self.define("MEMTRACE_EXAMPLES", False),
            self.define("MEMTRACE_D3", join_path(self.stage.source_path, "d3.min.js")),
        ]
