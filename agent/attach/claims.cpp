#include "agent/attach/claims.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>

namespace memtrace::agent {

std::vector<wire::Target> Claims::take(const wire::ToAttacher& request) {
  std::vector<wire::Target> targets(request.targets().begin(), request.targets().end());
  // In one order, so that of two attaches one gets all.
  std::ranges::sort(targets, {}, &wire::Target::pid);
  for (wire::Target& target : targets) {
    // A lock here leaves no file behind, and only those who may attach can take it.
    auto lock = os::Descriptor::open(fmt::format("/proc/{}/fd", target.pid()), O_RDONLY | O_DIRECTORY);
    if (lock && !lock.try_lock(LOCK_EX) && errno == EWOULDBLOCK) {
      locks_.clear();
      target.set_problem("another `memtrace attach` has it");
      target.set_remedy("read that one's file, or wait for it to detach");
      return {target};
    }
    locks_.push_back(std::move(lock));
  }
  return {};
}

}  // namespace memtrace::agent
