// memtrace-container: runs a container engine so that the runtime is in its program, and not in the engine.
// Usage, by the runtime: memtrace-container LD_PRELOAD ENGINE ARGV0 [ARGUMENT...]
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/layout/rank_folder.h"
#include "share/lib/container/entry.h"
#include "share/lib/job/job_folder.h"
#include "share/lib/os/log.h"
#include "share/lib/text/user_error.h"

namespace memtrace::agent {
namespace {

int run_engine(const std::vector<std::string>& arguments) {
  const auto folder = os::environment_value(layout::kFolderVariable);
  if (arguments.size() < 3) throw UserError("this helper is not for running by hand", "use the memtrace command");
  const std::string others = container::without_runtime(arguments[0]);
  const std::string& engine = arguments[1];
  std::vector<std::string> words(arguments.begin() + 2, arguments.end());
  try {
    if (auto command = container::read_engine_command(words, os::own_environment()); command && folder) {
      command->image.engine = engine;
      const std::vector<std::string> options = container::options_to_enter(*command, *folder, others);
      words.insert(words.begin() + static_cast<std::ptrdiff_t>(command->first_option), options.begin(), options.end());
    }
  } catch (const std::exception& error) {
    if (job::first_on_node_to_say(job::identify(getpid()), error.what()))
      os::log_warning(os::explain(error) + "\n  The container's program has process figures only.");
  }
  unsetenv(layout::kFolderVariable);
  if (!others.empty()) setenv("LD_PRELOAD", others.c_str(), 1);
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return os::checked(execv(engine.c_str(), pointers.data()), "cannot run " + engine);
}

}  // namespace
}  // namespace memtrace::agent

int main(int argc, char** argv) {
  return memtrace::os::guarded_main([&] { return memtrace::agent::run_engine({argv + 1, argv + argc}); });
}
