#include "runtime/mpi/pmix_rendezvous.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pmix.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "runtime/layout/rank_folder.h"

namespace memtrace::shim {
namespace {

constexpr pmix_key_t kKey = "memtrace.rendezvous";
constexpr const char* kDraft = "rendezvous.pmix";
constexpr double kPatienceSeconds = 2;

struct Pmix {
  void* library = dlopen("libpmix.so.2", RTLD_LAZY | RTLD_NOLOAD);

  template <typename Function>
  Function* find(const char* name) const {
    return library == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(library, name));
  }

  decltype(&PMIx_Initialized) initialized = find<decltype(PMIx_Initialized)>("PMIx_Initialized");
  decltype(&PMIx_Put) put = find<decltype(PMIx_Put)>("PMIx_Put");
  decltype(&PMIx_Commit) commit = find<decltype(PMIx_Commit)>("PMIx_Commit");
  decltype(&PMIx_Get) get = find<decltype(PMIx_Get)>("PMIx_Get");

  [[nodiscard]] bool connected() const { return initialized && put && commit && get && initialized() != 0; }
};

double seconds_now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

template <typename Attempt>
void retry(Attempt succeeds) {
  const double deadline = seconds_now() + kPatienceSeconds;
  while (!succeeds() && seconds_now() < deadline) usleep(2000);
}

bool publish(const Pmix& pmix, int folder) {
  const int file = openat(folder, layout::kRendezvousFile, O_RDONLY | O_CLOEXEC);
  if (file < 0) return false;
  std::array<char, layout::kMaxRendezvousBytes> bytes{};
  const ssize_t size = read(file, bytes.data(), bytes.size());
  close(file);
  if (size <= 0) return false;
  pmix_value_t value{};
  value.type = PMIX_BYTE_OBJECT;
  value.data.bo = {bytes.data(), static_cast<std::size_t>(size)};
  return pmix.put(PMIX_GLOBAL, kKey, &value) == PMIX_SUCCESS && pmix.commit() == PMIX_SUCCESS;
}

bool fetch(const Pmix& pmix, const char* job, int folder, int draft) {
  if (faccessat(folder, layout::kRendezvousFile, F_OK, 0) == 0) return true;  // it came through a shared folder
  pmix_proc_t rank_zero{};
  std::snprintf(rank_zero.nspace, sizeof rank_zero.nspace, "%s", job);
  pmix_info_t timeout{};
  std::snprintf(timeout.key, sizeof timeout.key, "%s", PMIX_TIMEOUT);
  timeout.value.type = PMIX_INT;
  timeout.value.data.integer = 1;

  pmix_value_t* value = nullptr;
  if (pmix.get(&rank_zero, kKey, &timeout, 1, &value) != PMIX_SUCCESS || value == nullptr) return false;
  if (value->type == PMIX_BYTE_OBJECT) {
    const auto [bytes, size] = value->data.bo;
    if (write(draft, bytes, size) == static_cast<ssize_t>(size)) {
      renameat(folder, kDraft, folder, layout::kRendezvousFile);
    }
    std::free(bytes);
  }
  std::free(value);
  return true;
}

}  // namespace

void share_rendezvous(const char* job_folder, int rank) {
  const Pmix pmix;
  const char* job = std::getenv("PMIX_NAMESPACE");
  if (job == nullptr || !pmix.connected()) return;
  const int folder = open(job_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return;
  if (rank == 0) {
    retry([&] { return publish(pmix, folder); });
  } else if (const int draft = openat(folder, kDraft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600); draft >= 0) {
    // The rank that made the draft asks for its whole node.
    retry([&] { return fetch(pmix, job, folder, draft); });
    close(draft);
  }
  close(folder);
}

}  // namespace memtrace::shim
