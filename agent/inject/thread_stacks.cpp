#include "agent/inject/thread_stacks.h"

#include <fmt/core.h>

#include <map>

#include "agent/inject/remote_process.h"
#include "agent/inject/stopped_thread.h"
#include "agent/symbols/symbolizer.h"
#include "share/lib/elf/elf_file.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/user_error.h"

namespace memtrace::agent {
namespace {

using Frame = RemoteProcess::Frame;

// The symbolizer takes return addresses, as the ELF file numbers them.
std::uint64_t offset_of(const Frame& frame) {
  std::uint64_t bias = 0;
  return frame.address + 1 - (frame.module && frame.module.elf(bias) != nullptr ? bias : 0);
}

class Namer {
 public:
  Namer(int pid, const wire::Settings& settings, const std::map<int, std::vector<Frame>>& stacks) {
    wire::NameRequest request;
    request.add_pids(pid);
    *request.mutable_search_dirs() = settings.search_dirs();
    for (const auto& [thread, frames] : stacks) {
      for (const Frame& frame : frames) {
        std::uint64_t bias = 0;
        Elf* elf = frame.module ? frame.module.elf(bias) : nullptr;
        if (elf == nullptr) continue;
        const auto [entry, is_new] = index_.try_emplace(frame.module.handle, request.wanted_size());
        if (is_new) {
          wire::Module& module = *request.add_wanted()->mutable_module();
          module.set_id(elf::module_id_of(elf));
          module.set_path(frame.module.path());
        }
        request.mutable_wanted(entry->second)->add_addresses(offset_of(frame));
      }
    }
    names_ = name_addresses(request);
  }

  void add(const Frame& frame, wire::ThreadStack& stack) const {
    const auto add_frame = [&](const wire::Names::Symbol& symbol) {
      wire::ThreadStack::Frame& entry = *stack.add_frames();
      *entry.mutable_symbol() = symbol;
      if (frame.module) entry.set_module(frame.module.path());
      entry.set_offset(offset_of(frame));
    };
    if (const auto module = index_.find(frame.module.handle); module != index_.end()) {
      for (const wire::Names::Address& address : names_.modules(module->second).addresses()) {
        if (address.address() != offset_of(frame) || address.symbols().empty()) continue;
        for (const wire::Names::Symbol& symbol : address.symbols()) add_frame(symbol);
        return;
      }
    }
    add_frame({});
  }

 private:
  std::map<Dwfl_Module*, int> index_;
  wire::Names names_;
};

}  // namespace

wire::Answer read_thread_stacks(int pid, const wire::Settings& settings) {
  const RemoteProcess process(pid);
  process.prepare();
  wire::Answer answer;
  std::map<int, std::vector<Frame>> stacks;
  const std::vector<int> threads = process.threads();
  for (const int thread : threads) {
    try {
      if (const auto stopped = StoppedThread::stop(pid, thread)) stacks[thread] = process.stack_of(thread);
    } catch (const UserError& error) {
      answer.set_problem(fmt::format("{}: {}", error.what(), error.remedy()));
    }
  }
  const Namer namer(pid, settings, stacks);
  for (const int thread : threads) {
    if (!stacks.contains(thread)) continue;
    wire::ThreadStack& stack = *answer.add_threads();
    stack.set_thread(thread);
    stack.set_name(
        std::string(text::trimmed(os::read_file(fmt::format("/proc/{}/task/{}/comm", pid, thread)).value_or(""))));
    for (const Frame& frame : stacks[thread]) namer.add(frame, stack);
  }
  return answer;
}

}  // namespace memtrace::agent
