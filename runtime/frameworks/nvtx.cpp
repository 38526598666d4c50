// The layouts and numbers are those of nvToolsExt.h and nvtxTypes.h, against which the tests' program is built.
#include "runtime/frameworks/nvtx.h"

#include "runtime/frameworks/handles.h"
#include "runtime/record/regions.h"

namespace memtrace::runtime::frameworks {
namespace {

constexpr std::uint32_t kCallbacksTable = 1;
constexpr int kCore = 1;
constexpr int kCoreWithDomains = 5;

struct Callbacks {
  std::size_t size;
  int (*functions_of)(int module, void**** table, unsigned* count);
};

struct Attributes {
  enum Message : std::int32_t { ascii = 1, wide = 2, registered = 3 };
  std::uint16_t version;
  std::uint16_t size;
  std::array<std::uint32_t, 5> appearance;
  std::uint64_t payload;
  Message type;
  const void* message;
};

// What is not ASCII becomes a question mark.
std::string_view narrowed(const wchar_t* text, layout::NameText& room) {
  std::size_t used = 0;
  for (; text != nullptr && used < room.size() && text[used] != 0; ++used)
    room[used] = static_cast<std::uint32_t>(text[used]) < 0x80 ? static_cast<char>(text[used]) : '?';
  return {room.data(), used};
}

int push(const char* name) { return push_region(RegionSource::nvtx, name_in(name)); }

int push_wide(const wchar_t* name) {
  layout::NameText room;
  return push_region(RegionSource::nvtx, narrowed(name, room));
}

int push_described(const Attributes* range) {
  if (range == nullptr || range->size < sizeof *range || range->message == nullptr) return push(nullptr);
  if (range->type == Attributes::wide) return push_wide(static_cast<const wchar_t*>(range->message));
  if (range->type == Attributes::registered) return push(static_cast<const TextHandle*>(range->message)->text);
  return push(range->type == Attributes::ascii ? static_cast<const char*>(range->message) : nullptr);
}

int push_in_domain(void* /*domain*/, const Attributes* range) { return push_described(range); }

int pop() { return pop_region(RegionSource::nvtx); }

TextHandle* register_text(void* /*domain*/, const char* text) { return &handles_of(name_in(text)).of_text; }

TextHandle* register_wide(void* /*domain*/, const wchar_t* text) {
  layout::NameText room;
  return &handles_of(narrowed(text, room)).of_text;
}

// Some callers take a null domain to mean that no tool listens.
TextHandle* create_domain() { return register_text(nullptr, ""); }

}  // namespace

int serve_nvtx(const void* (*table_numbered)(std::uint32_t)) {
  const auto* callbacks = static_cast<const Callbacks*>(table_numbered(kCallbacksTable));
  if (callbacks == nullptr || callbacks->size < sizeof *callbacks) return 0;
  const auto offer = [&](int module, unsigned number, auto* function) {
    void*** table = nullptr;
    unsigned count = 0;
    if (callbacks->functions_of(module, &table, &count) != 0 && number < count && table[number] != nullptr)
      *table[number] = reinterpret_cast<void*>(function);
  };
  offer(kCore, 8, push_described);
  offer(kCore, 9, push);
  offer(kCore, 10, push_wide);
  offer(kCore, 11, pop);
  offer(kCoreWithDomains, 4, push_in_domain);
  offer(kCoreWithDomains, 5, pop);
  offer(kCoreWithDomains, 10, register_text);
  offer(kCoreWithDomains, 11, register_wide);
  offer(kCoreWithDomains, 12, create_domain);
  offer(kCoreWithDomains, 13, create_domain);
  return 1;
}

}  // namespace memtrace::runtime::frameworks
