#include "agent/attach/apart.h"

#include <sys/wait.h>
#include <unistd.h>

#include <deque>

#include "share/lib/os/descriptor.h"
#include "share/lib/protocol/limits.h"

namespace memtrace::agent {

std::vector<std::string> run_apart(std::size_t count, const std::function<std::string(std::size_t)>& work) {
  constexpr std::size_t kAtOnce = 16;
  std::vector<std::string> results;
  std::deque<std::pair<pid_t, os::Descriptor>> running;
  while (results.size() < count) {
    while (running.size() < kAtOnce && results.size() + running.size() < count) {
      os::Descriptor output = os::Descriptor::holding("");
      const pid_t child = os::checked(fork(), "cannot fork");
      if (child == 0) {
        // The command and the agents must notice at once if our parent is killed.
        os::close_descriptors_except({output.get()});
        [&]() noexcept { _exit(output.write_all(work(results.size() + running.size())) ? 0 : 1); }();
      }
      running.emplace_back(child, std::move(output));
    }
    TEMP_FAILURE_RETRY(waitpid(running.front().first, nullptr, 0));
    results.push_back(running.front().second.read_all(protocol::kMaxMessageBytes).value_or(""));
    running.pop_front();
  }
  return results;
}

}  // namespace memtrace::agent
