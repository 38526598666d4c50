// PyTorch's caching allocators tell libc10 of each block, for its profiler. We listen, and pass every call on.
// The arguments' types are part of the symbols, so a version that changes them is not bound.
#include "runtime/bind/hook_set.h"
#include "runtime/frameworks/frameworks.h"
#include "runtime/ledger/join_text.h"
#include "runtime/record/framework_blocks.h"
#include "runtime/record/session.h"

namespace memtrace::runtime::frameworks {
namespace {

// c10::Device
struct Device {
  std::int8_t type;
  std::int8_t index;
};

// The CPU has no cache, and its blocks reach the heap's hooks.
constexpr std::int8_t kCpu = 0;

struct DeviceType {
  std::int8_t number;
  const char* name;
};
constexpr std::array kDeviceTypes{DeviceType{1, "cuda"}, DeviceType{6, "hip"}, DeviceType{12, "xpu"},
                                  DeviceType{20, "privateuseone"}};

class DeviceSpace {
 public:
  explicit DeviceSpace(Device device) {
    const auto* const type = std::ranges::find(kDeviceTypes, device.type, &DeviceType::number);
    join_text(name_, {type == kDeviceTypes.end() ? "device" : type->name, ":",
                      Digits(device.index < 0 ? 0 : static_cast<std::uint8_t>(device.index)).text()});
  }
  [[nodiscard]] MemorySpace get() const { return {"torch", name_.data()}; }

 private:
  std::array<char, 24> name_{};
};

layout::CacheLevel level_of(std::size_t allocated, std::size_t reserved) {
  return {static_cast<std::int64_t>(allocated), static_cast<std::int64_t>(reserved)};
}

constexpr std::array kFunctions{"_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE",
                                "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"};
constinit HookSet<kFunctions.size()> hooks;

// A free has a negative size.
void report_usage(void* block, std::int64_t size, std::size_t allocated, std::size_t reserved, Device device) {
  if (device.type != kCpu) {
    const DeviceSpace space(device);
    size < 0 ? record_framework_free(block)
             : record_framework_block(space.get(), {}, block, size, __builtin_return_address(0));
    record_cache_level(space.get(), level_of(allocated, reserved));
  }
  reinterpret_cast<decltype(&report_usage)>(hooks.real(0))(block, size, allocated, reserved, device);
}

void report_refusal(std::int64_t size, std::size_t allocated, std::size_t reserved, Device device) {
  if (device.type != kCpu)
    record_cache_refusal(DeviceSpace(device).get(), level_of(allocated, reserved), size, __builtin_return_address(0));
  reinterpret_cast<decltype(&report_refusal)>(hooks.real(1))(size, allocated, reserved, device);
}

}  // namespace

void bind_torch() {
  const std::array all{reinterpret_cast<void*>(report_usage), reinterpret_cast<void*>(report_refusal)};
  hooks.bind([&](std::size_t row) { return NamedHook{kFunctions[row], all[row]}; });
  if (hooks.real(0) == nullptr) count_loss(layout::Loss::unknown_framework);
}

void unbind_torch() { hooks.unbind(); }

}  // namespace memtrace::runtime::frameworks
