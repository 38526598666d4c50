#include "agent/inject/remote_process.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/inject/machine.h"
#include "agent/inject/refusal.h"
#include "share/lib/proc/namespaces.h"

namespace memtrace::agent {
namespace {

constexpr std::size_t kMaxFrames = 1024;

// Unwinding needs none, and reading it would take seconds.
int no_debug_file(Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*, GElf_Word, char**) {
  return -1;
}

// In a container, a file of ours with the same path is another file. A module's `data` is its process's pid.
int find_elf(Dwfl_Module* module, void** data, const char* name, Dwarf_Addr base, char** file, Elf** elf) {
  const std::string path = name[0] == '/' ? proc::mapped_file(*static_cast<const int*>(*data), name).string() : name;
  return dwfl_linux_proc_find_elf(module, data, path.c_str(), base, file, elf);
}

const Dwfl_Callbacks kCallbacks{find_elf, no_debug_file, nullptr, nullptr};

}  // namespace

RemoteProcess::RemoteProcess(int pid) : pid_(pid), session_(dwfl_begin(&kCallbacks), dwfl_end) {
  if (dwfl_linux_proc_report(session_.get(), pid) != 0) throw why_not_traceable(pid);
  dwfl_report_end(session_.get(), nullptr, nullptr);
  const auto set_pid = [](Dwfl_Module*, void** data, const char*, Dwarf_Addr, void* given) -> int {
    *data = given;
    return DWARF_CB_OK;
  };
  dwfl_getmodules(session_.get(), set_pid, &pid_, 0);
  dwfl_linux_proc_attach(session_.get(), pid, true);
}

std::string RemoteProcess::Module::path() const {
  const char* name = dwfl_module_info(handle, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  return name == nullptr ? "" : name;
}

std::string RemoteProcess::Module::file_name() const { return fs::path(path()).filename(); }

std::uint64_t RemoteProcess::Module::symbol(std::string_view name) const {
  for (int index = 1, count = dwfl_module_getsymtab(handle); index < count; ++index) {
    GElf_Sym symbol;
    GElf_Addr address = 0;
    const char* found = dwfl_module_getsym_info(handle, index, &symbol, &address, nullptr, nullptr, nullptr);
    if (found == nullptr || symbol.st_shndx == SHN_UNDEF) continue;
    const std::string_view versioned = found;
    if (versioned.substr(0, versioned.find('@')) == name) return address;
  }
  return 0;
}

Elf* RemoteProcess::Module::elf(std::uint64_t& bias) const { return dwfl_module_getelf(handle, &bias); }

std::vector<RemoteProcess::Module> RemoteProcess::modules() const {
  std::vector<Module> all;
  const auto add = [](Dwfl_Module* module, void**, const char*, Dwarf_Addr, void* list) -> int {
    static_cast<std::vector<Module>*>(list)->push_back({module});
    return DWARF_CB_OK;
  };
  dwfl_getmodules(session_.get(), add, &all, 0);
  return all;
}

RemoteProcess::Module RemoteProcess::module(layout::Words starts) const {
  for (const Module& each : modules()) {
    if (starts.has_start_of(each.file_name())) return each;
  }
  return {};
}

std::vector<RemoteProcess::Frame> RemoteProcess::stack_of(int thread) const {
  std::vector<Frame> frames;
  const auto add = [](Dwfl_Frame* state, void* list) -> int {
    auto& found = *static_cast<std::vector<Frame>*>(list);
    Dwarf_Addr address = 0;
    bool interrupted = false;
    if (!dwfl_frame_pc(state, &address, &interrupted)) return DWARF_CB_ABORT;
    found.push_back({address - (interrupted ? 0 : 1), interrupted, {}});
    dwfl_frame_reg(state, machine::kStackRegister, &found.back().stack_pointer);
    return found.size() < kMaxFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
  };
  dwfl_getthread_frames(session_.get(), thread, add, &frames);
  for (Frame& frame : frames) {
    frame.module = {dwfl_addrmodule(session_.get(), frame.address)};
    Dwarf_Addr end = 0;
    dwfl_module_info(frame.module.handle, nullptr, nullptr, &end, nullptr, nullptr, nullptr, nullptr);
    if (frame.address >= end) frame.module = {};  // libdw offers the nearest
  }
  return frames;
}

void RemoteProcess::prepare() const {
  for (const Module& each : modules()) {
    Dwarf_Addr bias = 0;
    if (!each.path().starts_with("/dev/")) dwfl_module_eh_cfi(each.handle, &bias);
  }
}

std::vector<int> RemoteProcess::threads() const {
  std::vector<int> all;
  for (const std::string& name : os::names_in(fmt::format("/proc/{}/task", pid_))) all.push_back(std::stoi(name));
  std::ranges::sort(all, {}, [this](int thread) { return std::pair(thread != pid_, thread); });
  return all;
}

}  // namespace memtrace::agent
