#include "aggregator/analysis/sites/frame_roles.h"

#include <fnmatch.h>

#include <algorithm>
#include <sstream>

namespace memtrace::analysis {
namespace {

struct Rule {
  Role::Kind kind;
  std::string_view component;
  const char* patterns;  // apart by spaces
};

// A library's file name up to ".so". Another library is one more pattern.
constexpr std::array<Rule, 24> kModuleRules{{
    {Role::plumbing, "",
     "libc libc-2.* ld-linux* ld-2.* libm libm-2.* libdl* libpthread* librt librt-2.* libresolv* libnss_* linux-vdso"},
    {Role::plumbing, "",
     "libstdc++ libc++ libc++abi libgcc_s libgfortran* libquadmath* libifcore* libifport libflang* libffi"},
    {Role::plumbing, "", "libgomp* libomp libiomp5 libtbb libasan liblsan libubsan libtsan libmemtrace*"},
    {Role::plumbing, "", "libjemalloc libtcmalloc* libmimalloc* libtbbmalloc* libhugetlbfs"},
    {Role::interpreter, "python", "python python[23] python[23].* libpython*"},
    {Role::library, kMpiComponent,
     "libmpi libmpi_* libmpich* libmpifort* libmpicxx libopen-pal libopen-rte libprrte libompi*"},
    {Role::library, kMpiComponent,
     "libpmix libpmi libpmi2 libmca_* mca_* libuc[pstmc] libuct_* libfabric libpsm* libhcoll"},
    {Role::library, "hdf5", "libhdf5*"},
    {Role::library, "netcdf", "libnetcdf* libpnetcdf"},
    {Role::library, "blas",
     "libblas libcblas libopenblas* libmkl_* libblis* libatlas liblapack* libscalapack* libsci_*"},
    {Role::library, "fftw", "libfftw*"},
    {Role::library, "petsc", "libpetsc* libslepc*"},
    {Role::library, "hypre", "libHYPRE*"},
    {Role::library, "hwloc", "libhwloc libnuma"},
    {Role::library, "cuda", "libcuda libcudart* libnvidia-*"},
    {Role::library, "blas", "libcublas* librocblas libhipblas* libcusolver*"},
    {Role::library, "cufft", "libcufft*"},
    {Role::library, "cudnn", "libcudnn*"},
    {Role::library, "cusparse", "libcusparse*"},
    {Role::library, "curand", "libcurand"},
    {Role::library, "nccl", "libnccl librccl libhccl"},
    {Role::library, "hip", "libamdhip* libhsa-*"},
    {Role::library, "opencl", "libOpenCL libOpenCL-* libpocl* libamdocl* libigdrcl"},
    {Role::library, "cann", "libascend* libacl_* libruntime libruntime_* libge_* libopapi* libnnopbase"},
}};

// A function's name without its template arguments, for code that is inlined or linked statically.
constexpr std::array<Rule, 9> kFunctionRules{{
    // The runtime that nvcc links into the executable.
    {Role::library, "cuda",
     "libcudart_static_* __cudart* cudart::* cudaMalloc* cudaMemcpy* cudaFree* cudaHostAlloc cudaHostRegister "
     "cudaHostUnregister cuda*Synchronize* cudaSetDevice cudaGraphAddMem*Node"},
    {Role::library, "thrust", "thrust::* cub::*"},
    {Role::plumbing, "", "std::* __gnu_cxx::* operator?new* *::operator?new* _gfortran_* _start"},
    {Role::plumbing, "",
     "*[mMcC][aA]lloc *[mMcC][aA]lloc[0-9] *[rR]e[aA]lloc *[rR]e[aA]lloc[0-9] *reallocarray *memalign *strdup *strndup "
     "*aligned_alloc"},
    {Role::plumbing, "",
     "*[aA]llocator::allocate Memory::* *::Memory::* *::MyPage::* *::MyPoolChunk::* memtrace_dispatch "
     "memtrace_pool_alloc memtrace::memtrace_*"},
    {Role::library, kMpiComponent, "MPI_[A-Z]* PMPI_* MPI::* ompi_* opal_* MPIR_* MPID*"},
    {Role::library, "boost", "boost::*"},
    {Role::library, "eigen", "Eigen::*"},
    {Role::library, "kokkos", "Kokkos::*"},
}};

bool matches(const std::string& pattern, std::string_view text) {
  return pattern == text || fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0;
}

template <const auto& kRules>
std::optional<Role> first_match(std::string_view name) {
  static const auto patterns = [] {
    std::vector<std::pair<std::string, Role>> split;
    for (const Rule& rule : kRules) {
      std::istringstream words(rule.patterns);
      for (std::string word; words >> word;) split.emplace_back(word, Role{rule.kind, rule.component});
    }
    return split;
  }();
  const auto found = std::ranges::find_if(patterns, [&](const auto& entry) { return matches(entry.first, name); });
  return found == patterns.end() ? std::nullopt : std::optional(found->second);
}

std::string without_template_arguments(std::string_view name) {
  std::string plain;
  int depth = 0;
  for (const char c : name) {
    if (c == '<') ++depth;
    if (depth == 0) plain += c;
    if (c == '>' && depth > 0) --depth;
  }
  return plain;
}

std::optional<Role> python_role(std::string_view path) {
  if (path.find("/lib-dynload/") != std::string_view::npos) return Role{Role::interpreter, "python"};
  constexpr std::string_view kInstalled = "-packages/";
  const std::size_t folder = path.rfind(kInstalled);
  if (folder == std::string_view::npos) return std::nullopt;
  const std::string_view inside = path.substr(folder + kInstalled.size());
  return Role{Role::library, inside.substr(0, inside.find_first_of("/."))};
}

Role role_of_python(const NamedFrame& frame) {
  if (const auto role = python_role(frame.file)) return *role;
  const bool is_standard =
      frame.file.starts_with("<frozen ") || frame.file.find("/lib/python3") != std::string_view::npos ||
      frame.file.find("/lib64/python3") != std::string_view::npos || frame.file.starts_with("<__array_function__");
  return is_standard ? Role{Role::interpreter, kPythonComponent} : Role{Role::user, kAppComponent};
}

bool is_skipped(const NamedFrame& frame, const std::string& function, const SiteRules& rules) {
  const std::array<std::string_view, 6> names{
      frame.function,        function,      std::string_view(function).substr(function.rfind(':') + 1), frame.file,
      file_name(frame.file), frame.module()};
  return std::ranges::any_of(rules.skipped, [&](const std::string& pattern) {
    return std::ranges::any_of(names, [&](std::string_view name) { return !name.empty() && matches(pattern, name); });
  });
}

bool is_user_module(const NamedFrame& frame, const SiteRules& rules) {
  return std::ranges::any_of(rules.user_modules, [&](const std::string& pattern) {
    const auto package = python_role(frame.module_path);
    return matches(pattern, frame.module()) || matches(pattern, frame.library()) ||
           matches(pattern, frame.module_path) || (package && matches(pattern, package->component));
  });
}

}  // namespace

Role role_of(const NamedFrame& frame, const SiteRules& rules) {
  const std::string function = without_template_arguments(frame.function);
  if (frame.module_path.empty() || is_skipped(frame, function, rules)) return {Role::plumbing, ""};
  const bool by_rule = is_user_module(frame, rules);
  if (frame.is_python) return by_rule ? Role{Role::user, kAppComponent, true} : role_of_python(frame);
  if (!by_rule) {
    if (const auto role = first_match<kModuleRules>(frame.library())) return *role;
    if (const auto role = python_role(frame.module_path)) return *role;
  }
  if (frame.file.find("/include/c++/") != std::string_view::npos) return {Role::plumbing, ""};
  const auto role = first_match<kFunctionRules>(function);
  if (role && (!by_rule || role->kind == Role::plumbing)) return *role;
  return {Role::user, kAppComponent, by_rule};
}

}  // namespace memtrace::analysis
