#include "agent/inject/injection.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <gelf.h>
#include <unistd.h>

#include <cstring>
#include <random>
#include <span>

#include "agent/inject/refusal.h"
#include "agent/inject/safe_point.h"
#include "agent/inject/stopped_thread.h"
#include "runtime/layout/libraries.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/root.h"
#include "share/lib/proc/namespaces.h"
#include "share/lib/text/printable.h"

namespace memtrace::agent {
namespace {

constexpr double kSearchS = 10;
constexpr std::uint64_t kAsIfByDlopen = 0x8000'0000;  // for glibc before 2.34, whose libc has only its own way in

// Where these are in the process.
struct Libc {
  std::uint64_t open = 0;
  std::uint64_t open_flags = RTLD_NOW | RTLD_GLOBAL;
  std::uint64_t signal_return = 0;
  std::uint64_t errno_offset_at = 0;
};

std::uint64_t find_code(const RemoteProcess::Module& module, std::string_view code) {
  std::uint64_t bias = 0;
  Elf* elf = module ? module.elf(bias) : nullptr;
  std::size_t size = 0;
  const char* bytes = elf_rawfile(elf, &size);
  GElf_Phdr segment;
  for (int index = 0; bytes != nullptr && gelf_getphdr(elf, index, &segment) != nullptr; ++index) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0 || segment.p_offset > size) continue;
    const std::size_t found = std::string_view(bytes, size).substr(segment.p_offset, segment.p_filesz).find(code);
    if (found != std::string_view::npos) return bias + segment.p_vaddr + found;
  }
  return 0;
}

template <typename Entry>
std::span<const Entry> dynamic_entries(Elf* elf, std::int64_t table_tag, std::int64_t size_tag, Elf_Type type) {
  std::uint64_t table = 0;
  std::uint64_t size = 0;
  GElf_Phdr segment;
  for (int index = 0; gelf_getphdr(elf, index, &segment) != nullptr; ++index) {
    Elf_Data* data =
        segment.p_type == PT_DYNAMIC
            ? elf_getdata_rawchunk(elf, static_cast<std::int64_t>(segment.p_offset), segment.p_filesz, ELF_T_DYN)
            : nullptr;
    GElf_Dyn entry;
    for (int row = 0; gelf_getdyn(data, row, &entry) != nullptr; ++row) {
      if (entry.d_tag == table_tag) table = entry.d_un.d_val;
      if (entry.d_tag == size_tag) size = entry.d_un.d_val;
    }
  }
  // libc's first segment lies in the file as it does in memory.
  Elf_Data* data = elf_getdata_rawchunk(elf, static_cast<std::int64_t>(table), size, type);
  return data == nullptr ? std::span<const Entry>()
                         : std::span(static_cast<const Entry*>(data->d_buf), size / sizeof(Entry));
}

Libc find_libc(const RemoteProcess& process) {
  const RemoteProcess::Module module = process.module(layout::kLibc);
  std::uint64_t bias = 0;
  Elf* elf = module ? module.elf(bias) : nullptr;
  Libc libc;
  if (elf != nullptr) {
    libc.open = module.symbol("dlopen");
    if (libc.open == 0)
      libc = {.open = module.symbol("__libc_dlopen_mode"), .open_flags = libc.open_flags | kAsIfByDlopen};
    libc.signal_return =
        find_code(machine::kSignalReturnIsInVdso ? process.module("[vdso") : module, machine::kSignalReturnCode);
    const auto errno_in_block = static_cast<std::int64_t>(module.symbol("errno") - bias);
    for (const Elf64_Rela& relocation : dynamic_entries<Elf64_Rela>(elf, DT_RELA, DT_RELASZ, ELF_T_RELA)) {
      if (relocation.r_info == machine::kThreadOffsetRelocation && relocation.r_addend == errno_in_block) {
        libc.errno_offset_at = bias + relocation.r_offset;
      }
    }
  }
  if (libc.open == 0 || libc.signal_return == 0 || libc.errno_offset_at == 0) {
    throw UserError("its C library is not a glibc that memtrace can read",
                    "start the job with `memtrace --start-paused`, and attach to that");
  }
  return libc;
}

class Injector {
 public:
  explicit Injector(int pid) : pid_(pid), process_(pid), libc_(find_libc(process_)) { process_.prepare(); }

  [[nodiscard]] const RemoteProcess& process() const { return process_; }
  [[nodiscard]] const Libc& libc() const { return libc_; }

  // Stops one thread after another, briefly, until one is at a safe point. Returns the longest stop.
  double call(std::uint64_t function, const std::string& text, std::uint64_t number) {
    std::minstd_rand random(pid_);
    double longest_s = 0;
    for (const double deadline_s = os::now_s() + kSearchS; os::now_s() < deadline_s; usleep(100 + random() % 400)) {
      const SafePoints safe_points(pid_, process_);
      const std::vector<int> threads = process_.threads();
      if (threads.empty() || (threads.size() == 1 && has_ended(pid_, pid_))) throw ended_process();
      for (const int id : threads) {
        const double began_s = os::now_s();
        auto thread = StoppedThread::stop(pid_, id);
        const bool is_safe = thread && safe_points.is_safe(process_.stack_of(id), thread->state());
        if (is_safe) call_keeping_errno(*thread, function, text, number);
        thread.reset();
        longest_s = std::max(longest_s, os::now_s() - began_s);
        if (is_safe) return longest_s;
      }
    }
    throw UserError(
        "none of its threads came out of the allocator, the loader or a signal handler, where a call is not safe",
        "try again later. `memtrace attach --stacks` shows where it is");
  }

 private:
  void call_keeping_errno(const StoppedThread& thread, std::uint64_t function, const std::string& text,
                          std::uint64_t number) const {
    std::uint64_t offset = 0;
    std::memcpy(&offset, thread.tracee().read(libc_.errno_offset_at, sizeof offset).data(), sizeof offset);
    const std::uint64_t errno_at = thread.state().thread_pointer + offset;
    const std::string saved = thread.tracee().read(errno_at, sizeof errno);
    thread.call(function, text, number, libc_.signal_return);
    thread.tracee().write(errno_at, saved);
  }

  int pid_;
  RemoteProcess process_;
  Libc libc_;
};

}  // namespace

double call_in_process(int pid, const fs::path& library, const char* function, const std::string& text) {
  require_injectable(pid);
  const std::string name = library.filename();
  double longest_s = 0;
  std::optional<Injector> injector(pid);
  if (!injector->process().module(name.c_str())) {
    // A failed dlopen would leave its message for the program's next dlerror.
    if (access(os::within(proc::root_of(pid), library).c_str(), R_OK) == 0) {
      longest_s = injector->call(injector->libc().open, library, injector->libc().open_flags);
      injector.emplace(pid);
    }
  }
  const RemoteProcess::Module runtime = injector->process().module(name.c_str());
  const std::uint64_t entry = runtime ? runtime.symbol(function) : 0;
  if (entry == 0) {
    throw UserError(fmt::format("it could not load {}", text::printable(library.string())),
                    "check that the process sees that file, has room under its ulimit -v, and has glibc 2.17 or later");
  }
  return std::max(longest_s, injector->call(entry, text, 0));
}

}  // namespace memtrace::agent
