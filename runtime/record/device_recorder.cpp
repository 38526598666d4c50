#include "runtime/record/device_recorder.h"

#include <sys/uio.h>

#include <cstring>

#include "runtime/record/aside.h"
#include "runtime/record/failures.h"
#include "runtime/record/recording.h"

namespace memtrace::runtime {
namespace {

using layout::Direction;

constexpr std::uint64_t kLeastHostReach = 1024;
constexpr std::int64_t kComponentsPeriodNs = 1'000'000'000;
// A driver may keep a little for each thread that it has seen.
constexpr std::uint64_t kMostDoubtsAside = 4096;

// Kept apart from the ledger, since describing a device calls its driver. Its index is the same in every ledger.
struct KnownDevice {
  std::atomic<bool> is_described;
  Word number;
  layout::Device facts;
};
constinit std::array<KnownDevice, std::tuple_size_v<decltype(layout::DevicePages::devices)>> known_devices{};
std::atomic<std::size_t> known_count;
std::atomic<std::int64_t> components_read_ns;
std::atomic<std::uint64_t> doubts_aside;
LoadedModule driver_module;

// Leaves the last error of the program's thread as it is. Null if it cannot be asked. `question` may outlive the call.
template <typename Question>
auto ask(const Backend& backend, const Effect& effect, Question question) -> std::optional<decltype(question())> {
  if (backend.enter_context == nullptr) return question();
  if (!effect.context) return std::nullopt;
  struct {
    bool (*enter)(Word);
    Word context;
    Question question;
    std::optional<std::invoke_result_t<Question>> answer{};
    void operator()() {
      if (enter(context)) answer = question();
    }
  } errand{backend.enter_context, *effect.context, question};
  return finish_aside(errand) ? errand.answer : std::nullopt;
}

std::optional<Word> current_device(const Backend& backend, const Effect& effect) {
  return backend.current_device == nullptr ? std::nullopt : backend.current_device(effect);
}

// Two threads may each add the same device. The agent joins them by its id.
std::int16_t device_index(const Backend& backend, const Effect& effect) {
  const std::optional<Word> number = effect.device ? effect.device : current_device(backend, effect);
  if (!number) return kNoDevice;
  for (std::size_t index = 0; index < std::min(known_count.load(), known_devices.size()); ++index) {
    const KnownDevice& known = known_devices[index];
    if (known.is_described && known.number == *number && known.facts.driver == backend.driver)
      return static_cast<std::int16_t>(index);
  }
  const std::size_t index = known_count++;
  if (index >= known_devices.size()) return kNoDevice;
  KnownDevice& known = known_devices[index];
  known.number = *number;
  known.facts.driver = backend.driver;
  backend.describe(*number, known.facts);
  known.is_described = true;
  return static_cast<std::int16_t>(index);
}

layout::Device* list_device(Ledger& ledger, std::int16_t index) {
  layout::DevicePages* pages = index == kNoDevice ? nullptr : ledger.device_blocks().pages();
  if (pages == nullptr) return nullptr;
  layout::Device& device = pages->devices[index];
  if (device.id[0] == '\0') device = known_devices[index].facts;
  return &device;
}

void read_components(const Backend& backend, std::int16_t device) {
  if (backend.read_components == nullptr || device == kNoDevice) return;
  const PageArray<layout::DriverComponents> fresh(1);
  if (fresh.size() == 0) return;
  backend.read_components(known_devices[device].number, fresh[0]);
  with_ledger([&](Process&, Ledger& ledger) {
    if (list_device(ledger, device) == nullptr) return;
    ledger.device_blocks().pages()->components_device = device;
    ledger.device_blocks().pages()->components = fresh[0];
  });
}

// Also settles the side of an end that may be on either.
layout::Pointee locate(Ledger& ledger, Reach& reach) {
  layout::Pointee found{reach.address, reach.extent, reach.offset, 0, 0, 0};
  if (reach.address == 0) return found;
  const bool is_handle = reach.side == Reach::handle;
  const Word address = reach.address + (is_handle ? 0 : reach.offset);
  const DeviceBlock* block = ledger.device_blocks().find({address, is_handle});
  if (block != nullptr && reach.side == Reach::either)
    reach.side = is_on_device(ledger.stack(block->stack).kind) ? Reach::device : Reach::host;
  if (block != nullptr && block->tenure == Tenure::mapping) return found;  // its neighbour may go on from it
  if (block != nullptr && block->tenure != Tenure::registered) {
    return {address,
            reach.extent,
            is_handle ? reach.offset : address - block->start,
            block->size,
            static_cast<std::uint32_t>(block->stack),
            block->references == 0 ? 1U : 0U};
  }
  if (reach.side != Reach::host && reach.side != Reach::either) return found;
  // The search costs in proportion to the copy.
  const auto heap = ledger.heap_block_at(address, std::max(reach.extent, kLeastHostReach));
  if (!heap) return found;
  reach.side = Reach::host;
  return {
      address, reach.extent, address - heap->start, heap->end - heap->start, static_cast<std::uint32_t>(heap->stack),
      0};
}

using Ends = std::array<Reach, 2>;

std::array<layout::Pointee, 2> locate(Ends& ends) {
  std::array<layout::Pointee, 2> found{};
  with_ledger([&](Process&, Ledger& ledger) { found = {locate(ledger, ends[0]), locate(ledger, ends[1])}; });
  return found;
}

bool is_readable(Word address) {
  char byte = 0;
  const iovec local{&byte, 1};
  const iovec remote{reinterpret_cast<void*>(address), 1};
  return syscall(SYS_process_vm_readv, getpid(), &local, 1, &remote, 1, 0) == 1;
}

// Of ends that have been located, so that only those in no known block need asking about.
Direction direction_of(const Backend& backend, Ends ends) {
  for (Reach& end : ends) {
    if (end.side != Reach::either) continue;
    if (backend.side_of == nullptr && !is_readable(end.address + end.offset)) return Direction::unknown;
    end.side = backend.side_of == nullptr ? Reach::host : backend.side_of(end.address);
  }
  return static_cast<Direction>((ends[0].side != Reach::host ? 1 : 0) + (ends[1].side != Reach::host ? 2 : 0));
}

// Memory that we never saw may lie where a block of ours once did.
bool is_really_bad(const Backend& backend, const Effect& effect, const Reach& reach, const layout::Pointee& end,
                   bool was_bad_before) {
  if (reach.side == Reach::handle) return true;
  if (end.freed != 0 && is_readable(end.address)) return false;
  if (backend.holds == nullptr) return true;
  if (backend.enter_context != nullptr && (was_bad_before || ++doubts_aside > kMostDoubtsAside)) return was_bad_before;
  const auto holds = [&backend, end] { return backend.holds(end.address, end.freed != 0 ? 0 : end.extent); };
  return !ask(backend, effect, holds).value_or(false);
}

void check_copy(const Backend& backend, const Effect& effect, const Ends& ends, layout::DeviceCall& call) {
  if (!call.ends[0].is_bad() && !call.ends[1].is_bad()) return;
  bool was_bad_before = false;
  with_ledger([&](Process&, Ledger& ledger) { was_bad_before = ledger.device_calls().has_bad_copy(call.stack); });
  for (std::size_t end = 0; end < ends.size(); ++end) {
    if (call.ends[end].is_bad() && !is_really_bad(backend, effect, ends[end], call.ends[end], was_bad_before))
      call.ends[end].block_size = 0;
  }
  with_ledger([&](Process&, Ledger& ledger) {
    if ((call.ends[0].is_bad() || call.ends[1].is_bad()) && call.began_ns > ledger.header().started_ns)
      ledger.device_calls().add_bad_copy(call);
  });
}

// Each has its own direction, and an equal part of the time.
void count_batch(const Backend& backend, const Effect::Batch& batch, const Ticket& ticket, std::int64_t ns) {
  const OwnWork own_work;
  for (std::size_t index = 0; index < batch.count; ++index) {
    const Effect copy = batch[index];
    Ends ends{copy.to, copy.from};
    locate(ends);
    const Direction direction = direction_of(backend, ends);
    with_ledger([&](Process&, Ledger& ledger) {
      if (ticket.began_ns > ledger.header().started_ns)
        ledger.device_calls().count_copy(StackId(ticket.stack), direction, copy.size, ns / batch.count);
    });
  }
}

Claim claim_of(const Effect& effect) { return {0, effect.what == Effect::allocates ? Share{effect.size}.bytes() : 0}; }

layout::DeviceState read_device(const Backend& backend, const Effect& effect) {
  layout::DeviceState state{};
  const std::int16_t device = device_index(backend, effect);
  read_components(backend, device);
  std::size_t free = 0;
  std::size_t total = 0;
  if (backend.read_memory != nullptr && (!effect.device || effect.device == current_device(backend, effect)) &&
      backend.read_memory(free, total))
    state = {0, 0, static_cast<std::int64_t>(free), static_cast<std::int64_t>(total)};
  with_ledger([&](Process&, Ledger& ledger) {
    const layout::Device* listed = list_device(ledger, device);
    if (listed == nullptr) return;
    state.number = device + 1;
    state.live = listed->live;
  });
  return state;
}

void record_refusal(const Backend& backend, const Effect& effect, const CallSite& site, int status) {
  layout::DeviceState state{};
  {
    const OwnWork own_work;
    state = ask(backend, effect, [&backend, effect] { return read_device(backend, effect); }).value_or(state);
  }
  record_failure(effect.kind, site.name, effect.size, status, site.caller, site.function, state);
}

void record_block(const Backend& backend, const Effect& effect, const CallSite& site, const Ticket& ticket) {
  const OwnWork own_work;
  const std::int16_t device = is_on_device(effect.kind) ? device_index(backend, effect) : kNoDevice;
  const auto add = [&](Ledger& ledger, StackId stack) {
    list_device(ledger, device);
    ledger.device_blocks().add(effect.block, {.size = effect.size,
                                              .owner = effect.outlives_context ? 0 : effect.owner,
                                              .stack = stack,
                                              .device = device,
                                              .tenure = effect.tenure,
                                              .element_bytes = effect.element_bytes});
  };
  bool is_added = false;
  with_ledger([&](Process&, Ledger& ledger) {
    is_added = ticket.began_ns > ledger.header().started_ns && ledger.stack(StackId(ticket.stack)).kind == effect.kind;
    if (is_added) add(ledger, StackId(ticket.stack));
  });
  if (!is_added) record_with_stack(effect.kind, site.caller, site.function, claim_of(effect), add);
  if (backend.read_components == nullptr || ticket.began_ns <= components_read_ns + kComponentsPeriodNs) return;
  components_read_ns = ticket.began_ns;
  ask(backend, effect, [&backend, device] { return read_components(backend, device), true; });
}

}  // namespace

Ticket begin_device_call(const Backend& backend, const Effect& effect, const CallSite& site) {
  Ticket ticket;
  if (this_thread.busy || open_ledger() == nullptr) return ticket;
  const OwnWork own_work;
  Ends ends{effect.to, effect.from};
  if (effect.what == Effect::releases)
    ends[0] = {effect.block.value, effect.block.is_handle ? Reach::handle : Reach::device};
  layout::DeviceCall call{kernel::clock_ns(), thread_id(), 0, 0, {}, {}};
  std::memcpy(call.name.data(), site.name, strnlen(site.name, call.name.size() - 1));
  const auto enter = [&](Ledger& ledger, StackId stack) {
    call.stack = static_cast<std::uint32_t>(stack);
    call.ends = {locate(ledger, ends[0]), locate(ledger, ends[1])};
    ticket = {call.began_ns, call.stack, static_cast<std::int16_t>(ledger.device_calls().begin(call))};
    ledger.header().drivers |= layout::bit_of(backend.driver);
    ++ledger.header().changes;
  };
  if (recording_ledger() != nullptr)
    record_with_stack(effect.kind, site.caller, site.function, claim_of(effect), enter);

  // Before the driver does it: afterwards, another thread may already have the address.
  if (effect.what == Effect::releases) record_device_release(effect.block);
  if (effect.what == Effect::unmaps)
    with_ledger([&](Process&, Ledger& ledger) { ledger.device_blocks().forget(effect.block, effect.size); });
  if (ticket.began_ns == 0) return ticket;

  if (effect.what == Effect::copies && effect.batch.count == 0) ticket.direction = direction_of(backend, ends);
  check_copy(backend, effect, ends, call);
  for (std::size_t index = 1; index < effect.batch.count; ++index) {
    const Effect copy = effect.batch[index];
    ends = {copy.to, copy.from};
    call.ends = locate(ends);
    check_copy(backend, effect, ends, call);
  }
  return ticket;
}

void end_device_call(const Backend& backend, const Effect& effect, const CallSite& site, const Ticket& ticket,
                     int status) {
  if (this_thread.busy) return;
  const bool makes_block =
      effect.what == Effect::allocates && status == 0 && effect.block.value != 0 && effect.size != 0;
  const std::int64_t ended_ns = effect.what == Effect::copies ? kernel::clock_ns() : 0;
  bool is_recorded = false;
  with_ledger([&](Process&, Ledger& ledger) {
    is_recorded = ticket.began_ns > ledger.header().started_ns;
    if (is_recorded) ledger.device_calls().end(ticket.slot);
    if (status != 0) return;
    if (effect.what == Effect::copies && is_recorded && effect.batch.count == 0)
      ledger.device_calls().count_copy(StackId(ticket.stack), ticket.direction, effect.size,
                                       ended_ns - ticket.began_ns);
    if (effect.what == Effect::retains) ledger.device_blocks().retain(effect.block.value);
    if (effect.what == Effect::resets) ledger.device_blocks().release_all_of(effect.owner);
    if (effect.what == Effect::imports || (makes_block && !is_recorded))
      ledger.device_blocks().forget(effect.block, effect.size);
  });
  if (status == 0 && is_recorded && effect.batch.count != 0)
    count_batch(backend, effect.batch, ticket, ended_ns - ticket.began_ns);
  if (makes_block && is_recorded) record_block(backend, effect, site, ticket);
  if (status != 0 && ledger_header() != nullptr && backend.is_out_of_memory(status, effect))
    record_refusal(backend, effect, site, status);
}

DeviceBlock recorded_block(BlockName name) {
  DeviceBlock found;
  with_ledger([&](Process&, Ledger& ledger) {
    if (const DeviceBlock* block = ledger.device_blocks().find(name)) found = *block;
  });
  return found;
}

void record_device_release(BlockName block) {
  with_ledger([=](Process&, Ledger& ledger) { ledger.device_blocks().release(block); });
}

void record_context_end(Word owner) {
  with_ledger([=](Process&, Ledger& ledger) { ledger.device_blocks().release_all_of(owner); });
}

void forget_device_calls() {
  with_ledger([](Process&, Ledger& ledger) { ledger.device_calls().end_all(); });
}

void note_driver(layout::Driver driver) {
  with_ledger([=](Process&, Ledger& ledger) { ledger.header().drivers |= layout::bit_of(driver); });
}

void ignore_mappings_of(const LoadedModule& driver) { driver_module = driver; }

bool is_in_driver(const void* caller) { return driver_module.segment_at(reinterpret_cast<Word>(caller)) != nullptr; }

}  // namespace memtrace::runtime
