#include "launcher/supervise/witness.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace memtrace::cli {
namespace {

[[noreturn]] void testify(const os::Descriptor& socket) {
  prctl(PR_SET_NAME, "signal-witness");  // so that `pkill memtrace` counts as a signal to the supervisor alone
  os::close_descriptors_except({socket.get()});
  while (const auto question = socket.receive()) {
    sigset_t asked;
    sigemptyset(&asked);
    sigaddset(&asked, question->front());
    const timespec timeout{0, 20'000'000};  // a scheduler may signal its processes one by one
    socket.send(TEMP_FAILURE_RETRY(sigtimedwait(&asked, nullptr, &timeout)) > 0 ? "y" : "n");
  }
  _exit(0);
}

}  // namespace

Witness::Witness() {
  auto [ours, theirs] = os::Descriptor::packet_pair();
  pid_ = fork();
  if (pid_ == 0) testify(theirs);
  socket_ = std::move(ours);
}

Witness::~Witness() {
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

bool Witness::also_received(int signal) const {
  socket_.send(std::string(1, static_cast<char>(signal)));
  return socket_.receive() == "y";
}

}  // namespace memtrace::cli
