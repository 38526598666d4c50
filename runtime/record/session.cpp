#include "runtime/record/session.h"

#include <cstring>
#include <new>

#include "runtime/bind/glibc.h"
#include "runtime/record/recording.h"

namespace memtrace::runtime {
namespace {

// Just under the load at which the table would double to more than 768 MiB. The allowance may set a lower one.
constexpr std::size_t kBlockLimit = (3U << 23) - 1;

constexpr int kWipeOnFork = 18;  // MADV_WIPEONFORK, which old headers lack

const char* ledger_folder;  // null between recordings
bool has_unwinder;
bool knows_python;
bool had_ledger;
bool wipes_on_fork;
pid_t recording_process;
void (*dormant_call)(const void*);
void (*beginning_call)();

void create_ledger(Process& process) {
  const Lock lock(process);
  if (process.ledger != nullptr || process.closed) return;
  settings.sampling == layout::Sampling::exact ? allowance::lift() : allowance::bound(settings.memory_limit);
  LedgerFile file;
  recording_process = process.pid = getpid();
  signals::note_own_process(process.pid);
  if (ledger_folder == nullptr || !file.create(ledger_folder)) {
    process.closed = true;
    return;
  }
  layout::Header& header = file.header();
  header.forked = std::exchange(had_ledger, true) ? 1 : 0;
  header.switches.paused = static_cast<std::int32_t>(settings.paused);
  if (settings.leased != 0) header.switches.lease_until_ns = header.started_ns + layout::kLeaseNs;
  if (!has_unwinder) header.count(layout::Loss::no_unwinder);
  if (!knows_python) header.count(layout::Loss::unknown_python);
  auto* ledger = new (process.ledger_storage.data()) Ledger(file, filters, kBlockLimit, Random(fresh_seed()));
  ledger->set_interval(settings.interval);
  process.budget = Budget(kernel::clock_ns(CLOCK_PROCESS_CPUTIME_ID));
  ledger->publish();
  process.header = &header;
  process.ledger = ledger;
}

[[gnu::noinline]] Ledger* create_ledger_aside(Process& process) {
  const OwnWork own_work;
  process.side_stacks.run([&process](unwind::UnwindCache&) { create_ledger(process); });
  return process.ledger;
}

bool must_stop(const layout::Switches& switches) {
  const std::int64_t lease_ns = __atomic_load_n(&switches.lease_until_ns, __ATOMIC_RELAXED);
  return __atomic_load_n(&switches.stopped, __ATOMIC_RELAXED) != 0 ||
         (lease_ns != 0 && kernel::clock_ns(CLOCK_MONOTONIC_COARSE) > lease_ns);
}

}  // namespace

Ledger* open_ledger() {
  Process* process = the_process.load(std::memory_order_acquire);
  if (process == nullptr) return nullptr;
  Ledger* ledger = process->ledger;
  if (ledger == nullptr) return process->closed || this_thread.holds_lock ? nullptr : create_ledger_aside(*process);
  const layout::Header* header = process->header;
  if (header == nullptr) return nullptr;
  if (!must_stop(header->switches)) [[likely]]
    return ledger;
  end_recording();
  return nullptr;
}

void prepare_stacks() {
  const OwnWork own_work;
  has_unwinder = unwind::unwinder.load();
  knows_python = unwind::python.load();
}

void begin_recording(const char* folder, const layout::RecordingSettings& given) {
  const OwnWork own_work;
  end_recording();
  if (the_process == nullptr) {
    void* pages = kernel::map(sizeof(Process), MAP_PRIVATE | MAP_ANONYMOUS);
    if (pages == nullptr) return;
    wipes_on_fork = syscall(SYS_madvise, pages, sizeof(Process), kWipeOnFork) == 0;
    static_cast<Process*>(pages)->closed = true;
    the_process.store(static_cast<Process*>(pages), std::memory_order_release);
  }
  settings = given;
  had_ledger = false;
  ledger_folder = folder;
  the_process.load()->closed = false;
  create_ledger(*the_process.load());
  this_thread.sampler = {};
  this_thread.seeded_for_pid = 0;
  if (beginning_call != nullptr) beginning_call();
}

const layout::RecordingSettings& recording_settings() { return settings; }

void when_recording_begins(void (*call)()) { beginning_call = call; }

[[gnu::noinline]] void end_recording() {
  with_ledger([](Process& process, Ledger& ledger) {
    ledger_folder = nullptr;
    process.closed = true;
    process.ledger = nullptr;
    process.header = nullptr;
    process.hot = nullptr;
    process.names = nullptr;
    ledger.header().switches.stopped = 1;
    ledger.close();
  });
}

void set_paused(bool paused) {
  const OwnWork own_work;
  Ledger* ledger = open_ledger();
  if (ledger == nullptr) return;
  settings.paused = paused ? 1 : 0;
  __atomic_store_n(&ledger->header().switches.paused, settings.paused, __ATOMIC_RELAXED);
  if (paused) __atomic_add_fetch(&ledger->header().pauses, 1, __ATOMIC_RELEASE);
  this_thread.sampler.idle(0);
  this_thread.seeded_for_pid = 0;
  this_thread.requests_until_sample = 0;
}

void when_dormant(void (*call)(const void*)) { dormant_call = call; }

// Whatever a child runs costs it page faults, so the parent prepares what it can.
void follow_forks() {
  const auto leave_parents_ledger = [] {
    Process* process = the_process.load();
    if (process != nullptr && process->pid != 0 && process->pid != getpid())
      std::memset(static_cast<void*>(process), 0, sizeof(Process));
  };
  __register_atfork([] { this_thread.sampler.end_leg(); }, nullptr, wipes_on_fork ? nullptr : +leave_parents_ledger,
                    nullptr);
}

bool is_recording_process() { return recording_process == getpid(); }

layout::Header* ledger_header() {
  const Process* process = the_process.load(std::memory_order_acquire);
  return process == nullptr ? nullptr : process->header.load();
}

void count_loss(layout::Loss loss) {
  if (layout::Header* header = ledger_header()) header->count(loss);
}

// A thread that allocates fast looks rarely, which costs nothing. One that allocates slowly looks each time.
[[gnu::noinline]] void rest(const void* caller) {
  constexpr std::uint32_t kLongest = kAlwaysRecorded / 2;
  ThreadState& thread = this_thread;
  const auto now_ms = static_cast<std::uint32_t>(kernel::clock_ns(CLOCK_MONOTONIC_COARSE) >> 20);
  const std::uint32_t passed_ms = now_ms - std::exchange(thread.idle_at_ms, now_ms);
  thread.idle_bytes = passed_ms == 0 ? std::min(thread.idle_bytes * 2 + 32, kLongest) : thread.idle_bytes / passed_ms;
  thread.sampler.idle(thread.idle_bytes);
  thread.seeded_for_pid = 0;
  if (passed_ms != 0 && dormant_call != nullptr && ledger_header() == nullptr) dormant_call(caller);
}

}  // namespace memtrace::runtime
