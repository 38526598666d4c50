#include "aggregator/analysis/sites/sites.h"

#include <gmock/gmock.h>

#include "aggregator/analysis/sites/function_names.h"
#include "share/lib/text/user_error.h"

namespace memtrace {
namespace {

struct Call {
  const char* module;
  const char* function;
  const char* file = "";
};

// "function via skipped [component]", for a stack that is given innermost first.
std::string site_of(const std::vector<Call>& calls, const analysis::SiteRules& rules = {}) {
  Job job;
  FrameId frame = kRootFrame;
  for (std::size_t i = calls.size(); i-- > 0;) {
    const std::string path = calls[i].module;
    const Module module =
        path.ends_with(".py") ? Module{std::to_string(i), path, calls[i].function} : Module{path, path};
    const LocationId location = job.tree.add_location({job.tree.add_module(module), i + 1});
    job.symbols[location] = {{calls[i].function, calls[i].file, 0}};
    frame = job.tree.add_frame(frame, location);
  }
  job.ranks[0].processes[ProcessId{}].usage.push_back({.stack = frame, .allocations = 1});
  const analysis::Sites sites(job, rules);
  const analysis::Site& site = sites[0];
  return site.at.label() + (site.via ? " via " + site.via->label() : "") + " [" + std::string(site.component) + "]";
}

TEST(Site, SkipsWrappersAndRuntimes) {
  EXPECT_EQ(site_of({{"app", "xmalloc"}, {"app", "exchange"}}), "exchange via xmalloc [app]");
  EXPECT_EQ(site_of({{"/lib/libc.so.6", "fopen"}, {"app", "load"}}), "load via fopen [app]");
  EXPECT_EQ(
      site_of({{"libstdc++.so.6", "operator new"}, {"app", "std::vector<a::b>::resize"}, {"app", "grow<std::string>"}}),
      "grow<std::string> via std::vector<a::b>::resize [app]");
}

TEST(Site, SkipsTheAllocatorsOfLammps) {
  EXPECT_EQ(site_of({{"lmp", "LAMMPS_NS::Memory::grow<double>"}, {"lmp", "LAMMPS_NS::AtomVec::grow"}}),
            "LAMMPS_NS::AtomVec::grow via LAMMPS_NS::Memory::grow<double> [app]");
}

TEST(Site, SkipsTheContainersOfOpenFoamButNotItsSolvers) {
  EXPECT_EQ(site_of({{"libOpenFOAM.so", "Foam::List<double>::List"},
                     {"libOpenFOAM.so", "Foam::tmp<Foam::Field<double> >::New<int>"},
                     {"libOpenFOAM.so", "Foam::operator*<double>"},
                     {"libOpenFOAM.so", "Foam::PCG::solve"},
                     {"icoFoam", "main"}}),
            "Foam::PCG::solve via Foam::operator*<double> [app]");
}

TEST(Site, UnderPythonIsViaTheLibrarysCall) {
  const Call call{"/usr/bin/python3.11", "PyObject_Vectorcall"};
  const Call binding{"/lib/python3/dist-packages/petsc4py/PETSc.so", "__pyx_createMatrix"};
  const Call line{"/home/a/run.py", "solve"};
  EXPECT_EQ(site_of({{"libpetsc.so", "MatCreate"}, {"libpetsc.so", "DMCreateMatrix"}, binding, call, line}),
            "solve via DMCreateMatrix [petsc4py]");
  EXPECT_EQ(site_of({binding, call, line}), "solve via __pyx_createMatrix [petsc4py]");
  EXPECT_EQ(site_of({{"libblas.so", "dgemm"}, call, {"/lib/python3/dist-packages/scipy/a.py", "inv"}, call, line}),
            "solve via inv [scipy]");
  EXPECT_EQ(site_of({call, line}), "solve [python]");
}

TEST(FunctionName, SurvivesShortening) {
  const std::string name =
      "Foam::fv::Scheme<Foam::Field<Foam::Vector<double> >, Foam::Mesh>::fvmDiv<Foam::Tensor<int> >";
  EXPECT_EQ(analysis::shortened(name, 100), name);
  EXPECT_EQ(analysis::shortened(name, 80),
            "Foam::fv::Scheme<Foam::Field<...>, Foam::Mesh>::fvmDiv<Foam::Tensor<...> >");
  EXPECT_EQ(analysis::shortened(name, 40), "Foam::fv::Scheme<...>::fvmDiv<...>");
  EXPECT_EQ(analysis::shortened(name, 20), "...::Scheme::fvmDiv");
  EXPECT_EQ(analysis::shortened(name, 5), "...::fvmDiv");
  EXPECT_EQ(analysis::shortened("io::Stream<std::pair<int, int> >::operator<< <char>", 36),
            "io::Stream<...>::operator<< <...>");
  EXPECT_EQ(analysis::without_template_arguments("Ptr<A<int> >::operator->"), "Ptr::operator->");
}

TEST(Site, KeepsFunctionsThatOnlySoundLikeWrappers) {
  for (const char* name : {"allocate_grid", "alloc_halo", "malloc_test", "MemoryHog::run", "Memory::remember",
                           "agent::Memory::add", "web::MyPage::load"}) {
    EXPECT_EQ(site_of({{"app", name}, {"app", "main"}}), std::string(name) + " [app]");
  }
}

TEST(Site, ChargesALibrarysMemoryToTheCallAndNamesTheLibrary) {
  EXPECT_EQ(site_of({{"libhdf5_serial.so.103", "H5Dwrite"}, {"app", "save"}}), "save via H5Dwrite [hdf5]");
  EXPECT_EQ(site_of({{"libmpi.so.40", "MPI_File_write"}, {"libhdf5.so", "H5Dwrite"}, {"app", "save"}}),
            "save via H5Dwrite [mpi]");
  EXPECT_EQ(site_of({{"libxml2.so.2", "xmlParse"}, {"libmpi.so.40", "MPI_Send"}, {"app", "send"}}),
            "send via MPI_Send [mpi]");
}

TEST(Site, IsTheUsersCallbackUnderMpi) {
  EXPECT_EQ(site_of({{"libmine.so", "my_op"}, {"libmpi.so.40", "MPI_Reduce"}, {"libmine.so", "reduce"}}),
            "my_op [app]");
}

TEST(Site, IsNotTheUsersWhenNoFrameIs) {
  EXPECT_EQ(site_of({{"libc.so.6", "strdup"}, {"libpmix.so.2", "progress"}}), "progress via strdup [mpi]");
  EXPECT_EQ(site_of({{"libtasn1.so.6", "init"}, {"ld-linux-x86-64.so.2", "call_init"}}), "init [libtasn1]");
}

std::string site_under(std::string_view rules, const std::vector<Call>& calls) {
  return site_of(calls, {.lines = analysis::parse_frame_rules("team.rules", rules)});
}

const std::vector<Call> kThroughAPool{{"libpetsc.so.3", "VecCreate"},
                                      {"app", "sim::Pool<float>::take", "/home/a/sim/src/mem/pool.h"},
                                      {"app", "solve", "/home/a/sim/src/solve.cpp"}};

TEST(Site, SkipsWhatTheUserNamesInAnyUsualWay) {
  const std::string skipped = "solve via sim::Pool<float>::take [petsc]";
  EXPECT_EQ(site_of(kThroughAPool, {.skipped = {"take"}}), skipped);
  for (const char* rules :
       {"function take skip", "function Pool::* skip", "function sim::Pool<float>::take skip",
        "function sim::Pool::take(unsigned long, void (*)(int)) skip", "function 'take()' skip", "file pool.h skip",
        "file src/mem/*.h skip", "file ./src/mem/ skip", "file mem skip", "file /home/a/sim/src/mem/* skip",
        "\xef\xbb\xbf# ours\r\n\r\n  Function\ttake\tSKIP  # why\r\n", "file x skip\rfunction take skip"})
    EXPECT_EQ(site_under(rules, kThroughAPool), skipped) << rules;
  for (const char* rules :
       {"", "function ake skip", "function Pool skip", "file ool.h skip", "file me skip", "module take skip"})
    EXPECT_EQ(site_under(rules, kThroughAPool), "sim::Pool<float>::take via VecCreate [petsc]") << rules;
  EXPECT_EQ(site_under("file src/mem library pools", kThroughAPool), "solve via sim::Pool<float>::take [pools]");
}

TEST(Site, IsWhereTheUserUndoesABuiltInRule) {
  EXPECT_EQ(site_under("module libpetsc user", kThroughAPool), "VecCreate [app]");
  EXPECT_EQ(site_under("function xmalloc user", {{"app", "xmalloc"}, {"app", "main"}}), "xmalloc [app]");
  const std::vector<Call> received{{"libucp.so.0", "ucp_eager_only_handler"}, {"app", "main"}};
  EXPECT_EQ(site_under("", received), "ucp_eager_only_handler [mpi]");
  EXPECT_EQ(site_under("function ucp_eager_* user", received), "ucp_eager_only_handler [app]");
}

TEST(Site, IsNoWrapperInAModuleThatTheUserClaims) {
  EXPECT_EQ(site_under("module libpetsc user", {{"libpetsc.so.3", "PetscMalloc"}, {"libpetsc.so.3", "VecCreate"}}),
            "VecCreate via PetscMalloc [app]");
}

TEST(Site, FollowsTheNarrowerRuleAndThenTheLater) {
  EXPECT_EQ(site_under("function solve user\nmodule app skip", kThroughAPool),
            "solve via sim::Pool<float>::take [petsc]");
  EXPECT_EQ(site_under("function sim::* skip\nfunction take user", kThroughAPool),
            "sim::Pool<float>::take via VecCreate [petsc]");
}

TEST(FrameRules, NameTheLineThatIsNone) {
  for (const char* line : {"take skip", "function take", "function take hide", "function a b skip",
                           "module libx library", "function 'take skip", "function take skip now"}) {
    EXPECT_THAT([&] { analysis::parse_frame_rules("team.rules", std::string("# x\r\n\r\n") + line); },
                testing::ThrowsMessage<UserError>(testing::StartsWith("team.rules:3: ")))
        << line;
  }
}

}  // namespace
}  // namespace memtrace
