#include "runtime/record/device_recorder.h"

#include <sys/uio.h>

#include <cstring>

#include "runtime/record/failures.h"
#include "runtime/record/recording.h"

namespace memtrace::runtime {
namespace {

using layout::Direction;

constexpr std::uint64_t kLeastHostReach = 1024;
constexpr std::int64_t kComponentsPeriodNs = 1'000'000'000;

// Kept apart from the ledger, since describing a device calls its driver. Its index is the same in every ledger.
struct KnownDevice {
  std::atomic<bool> is_described;
  Word number;
  layout::Device facts;
};
constinit std::array<KnownDevice, std::tuple_size_v<decltype(layout::DevicePages::devices)>> known_devices{};
std::atomic<std::size_t> known_count;
std::atomic<std::int64_t> components_read_ns;
LoadedModule driver_module;

// Two threads may each add the same device. The agent joins them by its id.
std::int16_t device_index(const Backend& backend, const Effect& effect) {
  const std::optional<Word> number = effect.device ? effect.device : backend.current_device(effect);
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
  components_read_ns = kernel::clock_ns();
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

Direction direction_of(Reach::Side to, Reach::Side from) {
  if (to == Reach::either || from == Reach::either) return Direction::unknown;
  return static_cast<Direction>((to != Reach::host ? 1 : 0) + (from != Reach::host ? 2 : 0));
}

bool is_readable(Word address) {
  char byte = 0;
  const iovec local{&byte, 1};
  const iovec remote{reinterpret_cast<void*>(address), 1};
  return syscall(SYS_process_vm_readv, getpid(), &local, 1, &remote, 1, 0) == 1;
}

// Memory that we never saw may lie where a block of ours once did.
bool is_really_bad(const Backend& backend, const Reach& reach, const layout::Pointee& end) {
  if (!end.is_bad()) return false;
  if (reach.side == Reach::handle) return true;
  if (backend.holds != nullptr && backend.holds(end.address, end.freed != 0 ? 0 : end.extent)) return false;
  return end.freed == 0 || !is_readable(end.address);
}

Claim claim_of(const Effect& effect) { return {0, effect.what == Effect::allocates ? Share{effect.size}.bytes() : 0}; }

void record_refusal(const Backend& backend, const Effect& effect, const CallSite& site, int status) {
  layout::DeviceState state{};
  {
    const OwnWork own_work;
    const std::int16_t device = device_index(backend, effect);
    read_components(backend, device);
    std::size_t free = 0;
    std::size_t total = 0;
    if (backend.read_memory != nullptr && backend.read_memory(free, total))
      state = {0, 0, static_cast<std::int64_t>(free), static_cast<std::int64_t>(total)};
    with_ledger([&](Process&, Ledger& ledger) {
      const layout::Device* listed = list_device(ledger, device);
      if (listed == nullptr) return;
      state.number = device + 1;
      state.live = listed->live;
    });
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
                                              .tenure = effect.tenure});
  };
  bool is_added = false;
  with_ledger([&](Process&, Ledger& ledger) {
    is_added = ticket.began_ns > ledger.header().started_ns && ledger.stack(StackId(ticket.stack)).kind == effect.kind;
    if (is_added) add(ledger, StackId(ticket.stack));
  });
  if (!is_added) record_with_stack(effect.kind, site.caller, site.function, claim_of(effect), add);
  if (backend.read_components != nullptr && ticket.began_ns > components_read_ns + kComponentsPeriodNs)
    read_components(backend, device);
}

}  // namespace

Ticket begin_device_call(const Backend& backend, const Effect& effect, const CallSite& site) {
  Ticket ticket;
  if (this_thread.busy || open_ledger() == nullptr) return ticket;
  const OwnWork own_work;
  std::array ends{effect.to, effect.from};
  if (effect.what == Effect::releases)
    ends[0] = {effect.block.value, effect.block.is_handle ? Reach::handle : Reach::device};
  for (Reach& end : ends) {
    if (end.address != 0 && end.side == Reach::either && backend.side_of != nullptr)
      end.side = backend.side_of(end.address);
  }
  layout::DeviceCall call{kernel::clock_ns(), thread_id(), 0, 0, {}, {}};
  std::memcpy(call.name.data(), site.name, strnlen(site.name, call.name.size() - 1));
  const auto enter = [&](Ledger& ledger, StackId stack) {
    call.stack = static_cast<std::uint32_t>(stack);
    call.ends = {locate(ledger, ends[0]), locate(ledger, ends[1])};
    ticket = {call.began_ns, call.stack, static_cast<std::int16_t>(ledger.device_calls().begin(call)),
              direction_of(ends[0].side, ends[1].side)};
    ledger.header().drivers |= layout::bit_of(backend.driver);
    ++ledger.header().changes;
  };
  if (recording_ledger() != nullptr)
    record_with_stack(effect.kind, site.caller, site.function, claim_of(effect), enter);

  // Before the driver does it: afterwards, another thread may already have the address.
  if (effect.what == Effect::releases) record_device_release(effect.block);
  if (effect.what == Effect::unmaps)
    with_ledger([&](Process&, Ledger& ledger) { ledger.device_blocks().forget(effect.block, effect.size); });
  if (!call.ends[0].is_bad() && !call.ends[1].is_bad()) return ticket;

  bool is_bad = false;
  for (std::size_t end = 0; end < ends.size(); ++end) {
    const bool this_is_bad = is_really_bad(backend, ends[end], call.ends[end]);
    if (!this_is_bad && call.ends[end].is_bad()) call.ends[end].block_size = 0;
    is_bad = is_bad || this_is_bad;
  }
  with_ledger([&](Process&, Ledger& ledger) {
    if (is_bad && ticket.began_ns > ledger.header().started_ns) ledger.device_calls().add_bad_copy(call);
  });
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
    if (effect.what == Effect::copies && is_recorded)
      ledger.device_calls().count_copy(StackId(ticket.stack), ticket.direction, effect.size,
                                       ended_ns - ticket.began_ns);
    if (effect.what == Effect::retains) ledger.device_blocks().retain(effect.block.value);
    if (effect.what == Effect::resets) ledger.device_blocks().release_all_of(effect.owner);
    if (effect.what == Effect::imports || (makes_block && !is_recorded))
      ledger.device_blocks().forget(effect.block, effect.size);
  });
  if (makes_block && is_recorded) record_block(backend, effect, site, ticket);
  if (status != 0 && ledger_header() != nullptr && backend.is_out_of_memory(status, effect))
    record_refusal(backend, effect, site, status);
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
