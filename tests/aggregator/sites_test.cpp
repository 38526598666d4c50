#include "aggregator/analysis/sites/sites.h"

#include <gmock/gmock.h>

namespace memtrace {
namespace {

struct Call {
  const char* module;
  const char* function;
};

// "function via skipped [component]", for a stack that is given innermost first.
std::string site_of(const std::vector<Call>& calls, const analysis::SiteRules& rules = {}) {
  Job job;
  FrameId frame = kRootFrame;
  for (std::size_t i = calls.size(); i-- > 0;) {
    const LocationId location = job.tree.add_location({job.tree.add_module({calls[i].module, calls[i].module}), i + 1});
    job.symbols[location] = {{calls[i].function, "", 0}};
    frame = job.tree.add_frame(frame, location);
  }
  job.ranks[0].processes[0].usage.push_back({.stack = frame, .allocations = 1});
  const analysis::Site site = analysis::Sites(job, rules).all().at(0);
  return site.at.label() + (site.via ? " via " + site.via->label() : "") + " [" + std::string(site.component) + "]";
}

TEST(Site, SkipsWrappersAndRuntimes) {
  EXPECT_EQ(site_of({{"app", "xmalloc"}, {"app", "exchange"}}), "exchange via xmalloc [app]");
  EXPECT_EQ(site_of({{"/lib/libc.so.6", "fopen"}, {"app", "load"}}), "load via fopen [app]");
  EXPECT_EQ(
      site_of({{"libstdc++.so.6", "operator new"}, {"app", "std::vector<a::b>::resize"}, {"app", "grow<std::string>"}}),
      "grow<std::string> via std::vector<a::b>::resize [app]");
}

TEST(Site, KeepsFunctionsThatOnlySoundLikeWrappers) {
  for (const char* name : {"allocate_grid", "alloc_halo", "malloc_test", "MemoryHog::run"}) {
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

TEST(Site, FollowsTheUsersRules) {
  const std::vector<Call> calls{{"libpetsc.so.3", "VecCreate"}, {"app", "pool::take"}, {"app", "solve"}};
  EXPECT_EQ(site_of(calls, {.skipped = {"take"}, .user_modules = {}}), "solve via pool::take [petsc]");
  EXPECT_EQ(site_of(calls, {.skipped = {}, .user_modules = {"libpetsc"}}), "VecCreate [app]");
}

}  // namespace
}  // namespace memtrace
