#include "share/lib/container/entry.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "runtime/layout/engines.h"
#include "runtime/layout/rank_folder.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/user_error.h"

namespace memtrace::container {
namespace {

// Not at the host's paths: a container with a /dev of its own takes no bind under /dev/shm.
constexpr const char* kInside = "/.memtrace";
constexpr const char* kRuntimeFile = "libmemtrace.so";
// The engine runs these in order, and has set the user's variables before this one.
constexpr const char* kScriptInside = "/.singularity.d/env/99-zz-memtrace.sh";

}  // namespace

std::vector<std::string> options_to_enter(const EngineCommand& command, const fs::path& rank_folder,
                                          const std::string& others) {
  const fs::path& image = command.image.path;
  const std::string runtime = fmt::format("{}/lib/{}", kInside, kRuntimeFile);
  // Put before whatever the image or the user preloads there. Once it is set, the engine passes on no other.
  const std::string from_host = command.drops_variables ? "" : others;
  os::replace_file(rank_folder / layout::kContainerScript,
                   fmt::format("[ -n \"${{LD_PRELOAD:-}}\" ] || LD_PRELOAD={}\n"
                               "export LD_PRELOAD={}\"${{LD_PRELOAD:+:$LD_PRELOAD}}\"\n",
                               from_host.empty() ? "" : text::shell_word(from_host), runtime));
  if (image.string().starts_with("instance://")) {
    throw UserError("no file can be bound into an instance that is already running",
                    "run the image itself, or use `memtrace attach`");
  }
  if (command.writes_to_image) {
    throw UserError("with --writable, the engine cannot add the folders that memtrace binds",
                    "use --writable-tmpfs or --overlay, or `memtrace attach`");
  }

  const fs::path job_folder = rank_folder.parent_path();
  const fs::path job_inside = kInside / job_folder.filename();
  std::error_code ignored;  // a rank may start many containers
  // A bind cannot quote the commas and colons that the installation's path may have.
  fs::create_directory_symlink(os::installed("lib"), rank_folder / "lib", ignored);
  std::vector<std::string> options{
      fmt::format("--bind={}:{}", job_folder.string(), job_inside.string()),
      fmt::format("--bind={}/lib:{}/lib:ro", rank_folder.string(), kInside),
      fmt::format("--env={}={}", layout::kFolderVariable, (job_inside / rank_folder.filename()).string())};
  if (os::environment_value("INTEL_LIBITTNOTIFY64").value_or("").ends_with(kRuntimeFile))
    options.push_back("--env=INTEL_LIBITTNOTIFY64=" + runtime);
  // A bare root has no scripts, and the engine would skip steps of its own if it found ours alone.
  const bool has_scripts = image.is_relative() || is_built_image(image);
  options.push_back(
      has_scripts ? fmt::format("--bind={}:{}:ro", (rank_folder / layout::kContainerScript).string(), kScriptInside)
                  : fmt::format("--env=LD_PRELOAD={}{}{}", runtime, from_host.empty() ? "" : ":", from_host));
  // To open a URI again could mean to download it.
  if (image.is_absolute()) note_image(command.image, job_folder);
  return options;
}

std::string without_runtime(std::string preload) {
  std::ranges::replace(preload, ':', ' ');
  std::istringstream words(preload);
  std::vector<std::string> others;
  for (std::string word; words >> word;) {
    if (fs::path(word).filename() != kRuntimeFile) others.push_back(word);
  }
  return fmt::format("{}", fmt::join(others, ":"));
}

}  // namespace memtrace::container
