// Puts a hook in front of each call of a back end's table, for a driver that programs link dynamically.
#pragma once

#include <tuple>

#include "runtime/bind/hook_set.h"
#include "runtime/record/device_recorder.h"

namespace memtrace::runtime::devices {

// A function may be passed more arguments than it takes, so one shape serves them all.
using Arguments = std::array<Word, 14>;

Word call_through(const Backend& backend, const DriverCall& call, void* real, void* caller, Arguments& arguments);

template <const Backend& kBackend, const auto& kCalls>
class Hooked {
 public:
  static void bind() {
    const auto all = hooks(std::make_index_sequence<kCalls.size()>(), std::make_index_sequence<Arguments().size()>());
    set.bind([&](std::size_t row) { return NamedHook{kCalls[row].name, all[row]}; });
  }
  static void unbind() { set.unbind(); }

 private:
  template <std::size_t>
  using Argument = Word;

  template <std::size_t kRow, std::size_t... kPlaces>
  static Word hook(Argument<kPlaces>... words) {
    Arguments arguments{words...};
    return call_through(kBackend, kCalls[kRow], set.real(kRow), __builtin_return_address(0), arguments);
  }

  template <std::size_t... kRows, std::size_t... kPlaces>
  static auto hooks(std::index_sequence<kRows...> /*rows*/, std::index_sequence<kPlaces...> /*places*/) {
    return std::array{reinterpret_cast<void*>(&hook<kRows, kPlaces...>)...};
  }

  static constinit inline HookSet<kCalls.size()> set;
};

}  // namespace memtrace::runtime::devices
