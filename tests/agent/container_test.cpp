#include <gmock/gmock.h>
#include <unistd.h>

#include "share/lib/container/entry.h"
#include "share/lib/os/root.h"

namespace memtrace::container {
namespace {

using testing::ElementsAre;

// Any plain file passes for an image.
const std::string kImage = "/etc/passwd";

EngineCommand command_of(std::vector<std::string> words, const os::Environment& variables = {}) {
  words.insert(words.begin(), "apptainer");
  return read_engine_command(words, variables).value_or(EngineCommand());
}

TEST(EngineCommand, FindsTheImageAmongOptionsAndTheirValues) {
  const EngineCommand command =
      command_of({"-q", "-c", "site.conf", "exec", "--env-file", "/etc/group", "-B", "/a:/b", "--nv", "--memory", "2G",
                  "--mount=type=bind,src=/c,dst=/d", kImage, "./app", "--bind", "/etc/hosts", "-e"});
  EXPECT_EQ(command.first_option, 5);
  EXPECT_EQ(command.image.path, kImage);
  EXPECT_THAT(command.image.binds, ElementsAre("-B", "/a:/b", "--mount=type=bind,src=/c,dst=/d"));
  EXPECT_FALSE(command.drops_variables);
  EXPECT_EQ(command_of({"run", "docker://debian:11"}).image.path, "docker://debian:11");
}

TEST(EngineCommand, KnowsEachWayToDropTheHostsVariables) {
  for (const char* option : {"-e", "-ce", "-C", "--cleanenv", "--containall", "--compat"})
    EXPECT_TRUE(command_of({"exec", option, kImage, "true"}).drops_variables) << option;
  for (const char* option : {"-c", "--contain", "-B/etc", "--no-eval"})
    EXPECT_FALSE(command_of({"exec", option, kImage, "true"}).drops_variables) << option;
  EXPECT_TRUE(command_of({"exec", kImage, "true"}, {{"SINGULARITY_CLEANENV", "1"}}).drops_variables);
}

TEST(EngineCommand, IsNoneIfItRunsNoProgram) {
  for (const std::vector<std::string>& words : {std::vector<std::string>{"apptainer"},
                                                {"apptainer", "--version"},
                                                {"apptainer", "-c"},
                                                {"apptainer", "inspect", kImage},
                                                {"apptainer", "exec", "absent.sif"}})
    EXPECT_FALSE(read_engine_command(words, {})) << words.back();
}

TEST(Preloads, KeepAllButTheRuntime) {
  EXPECT_EQ(without_runtime("/x/libmemtrace.so:/a.so b.so"), "/a.so:b.so");
  EXPECT_EQ(without_runtime("libmemtrace.so"), "");
}

TEST(AnotherRoot, HoldsItsLinks) {
  const fs::path root = fs::path(testing::TempDir()) / ("root-" + std::to_string(getpid()));
  fs::create_directories(root / "usr/lib");
  fs::create_symlink("/usr/lib", root / "lib");
  fs::create_symlink("../../../../etc", root / "usr/lib/out");
  fs::create_symlink("loop", root / "loop");
  EXPECT_EQ(os::within(root, "/lib/libc.so.6"), root / "usr/lib/libc.so.6");
  EXPECT_EQ(os::within(root, "/lib/out/passwd"), root / "etc/passwd");
  EXPECT_EQ(os::within(root, "/loop"), root / "loop");
  fs::remove_all(root);
}

}  // namespace
}  // namespace memtrace::container
