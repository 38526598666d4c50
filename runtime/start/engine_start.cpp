#include "runtime/start/engine_start.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>

#include "runtime/layout/engines.h"
#include "runtime/ledger/page_array.h"
#include "runtime/record/session.h"
#include "runtime/start/agent_start.h"

namespace memtrace::runtime {

void restart_if_engine(int count, char** arguments) {
  if (ledger_header() == nullptr || !layout::kEngineCommands.contains(program_invocation_short_name)) return;
  // Loaded in any other way, we would be in the engine again after the restart.
  char* preload = std::getenv("LD_PRELOAD");
  if (preload == nullptr || std::strstr(preload, "libmemtrace.so") == nullptr) return;

  struct Restart {
    std::array<char, PATH_MAX> helper;
    std::array<char, PATH_MAX> engine;
    std::array<char*, 8192> environment;
  };
  const PageArray<Restart> pages(1);
  const PageArray<char*> words(count + 4);
  if (pages.size() == 0 || words.size() == 0) return;
  auto& [helper, engine, environment] = pages[0];
  {
    const OwnWork own_work;
    if (!installed_path("../libexec/memtrace/memtrace-container", helper)) return;
  }
  if (readlink("/proc/self/exe", engine.data(), engine.size() - 1) <= 0) return;
  copy_environment_without_preload(environment);
  std::copy_n(arguments, count,
              std::ranges::copy(std::array{helper.data(), preload, engine.data()}, words.begin()).out);
  execve(helper.data(), words.begin(), environment.data());
}

}  // namespace memtrace::runtime
