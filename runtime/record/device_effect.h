// The one interface of the device back ends: each reads its driver's calls as effects, and answers a few questions.
#pragma once

#include <optional>

#include "runtime/ledger/device_blocks.h"

namespace memtrace::runtime {

using Word = std::uintptr_t;

// One end of a copy.
struct Reach {
  enum Side : std::uint8_t { either, host, device, handle };
  Word address = 0;
  Side side = either;
  std::uint64_t extent = 0;
  std::uint64_t offset = 0;
};

// What a call is about to do.
struct Effect {
  enum What : std::uint8_t {
    waits,
    needs_memory,  // of an amount that only the driver knows
    allocates,
    imports,  // memory that is not the process's own appears at `block`
    retains,
    releases,
    unmaps,
    copies,
    resets,  // all that `owner` owns is freed
  };
  What what = waits;
  MemoryKind kind = MemoryKind::device;
  Tenure tenure = Tenure::owned;
  BlockName block{};
  std::uint64_t size = 0;
  std::uint8_t element_bytes = 0;  // of an array
  Word owner = 0;
  bool outlives_context = false;
  std::optional<Word> device{};  // if the call names one
  Reach to{};
  Reach from{};
  std::optional<Word> context{};  // from Backend::current_context, before the call

  // Several copies in one call. `size`, `to` and `from` are the first's.
  struct Batch {
    std::size_t count = 0;
    const Word* arguments = nullptr;
    Effect (*read)(const Word* arguments, std::size_t index) = nullptr;

    Effect operator[](std::size_t index) const { return read(arguments, index); }
  } batch{};

  const Word* made = nullptr;  // where the call puts its block, unless it `returns_block`
  bool returns_block = false;
  std::uint8_t status_argument = 0;  // the one that points to the status, if the call does not return that
  void (*settle)(Effect&, const Word* arguments) = nullptr;

  void place(bool on_host, Word on_device) {
    kind = on_host ? MemoryKind::pinned : MemoryKind::device;
    if (!on_host) device = on_device;
  }

  // After success, for what only then is known.
  void finish(const Word* arguments) {
    if (made != nullptr) block.value = *made;
    if (settle != nullptr) settle(*this, arguments);
  }
};

// A row of a back end's table. Every argument counts as one word.
struct DriverCall {
  const char* name;
  Effect (*read)(const Word* arguments);
};

struct Backend {
  layout::Driver driver;
  bool (*is_out_of_memory)(int status, const Effect&);
  // In the driver's own numbering. Null if each call names its device.
  std::optional<Word> (*current_device)(const Effect&) = nullptr;
  // This and the last cannot fail once the program's call has succeeded.
  void (*describe)(Word device, layout::Device&);

  // Each of the rest may be null. These are of the current device.
  bool (*read_memory)(std::size_t& free, std::size_t& total) = nullptr;
  // Whether the driver knows this address, and `size` bytes from it. It has the last word on a copy that looks bad.
  bool (*holds)(Word address, std::uint64_t size) = nullptr;
  Reach::Side (*side_of)(Word address) = nullptr;
  void (*read_components)(Word device, layout::DriverComponents&) = nullptr;

  // For a driver that keeps a last error for each thread, which a call of ours could set or erase. A question that may
  // fail, or that follows a failure, is then asked on a thread of our own, in the program's context.
  std::optional<Word> (*current_context)() = nullptr;
  bool (*enter_context)(Word context) = nullptr;

  // Whether this caller is a driver that is followed itself.
  bool (*is_inner_call)(const void* caller) = nullptr;
};

}  // namespace memtrace::runtime
