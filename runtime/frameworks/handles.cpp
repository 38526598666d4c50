#include "runtime/frameworks/handles.h"

#include "runtime/layout/module_id.h"
#include "runtime/record/session.h"

namespace memtrace::runtime::frameworks {
namespace {

constexpr std::size_t kMostTries = 32;

constinit std::array<Handles, std::size_t{2} * layout::kMaxNames> table{};
constinit Handles shared{};

// Two threads may do this at once, and write the same. So none has to wait, and a fork leaves nothing locked.
Handles& filled(Handles& handles, std::string_view text) {
  if (__atomic_load_n(&handles.of_text.text, __ATOMIC_ACQUIRE) != nullptr) return handles;
  std::copy_n(text.begin(), std::min(text.size(), handles.text.size() - 1), handles.text.begin());
  handles.of_domain.is_enabled = 1;
  handles.of_domain.name = handles.text.data();
  __atomic_store_n(&handles.of_text.text, handles.text.data(), __ATOMIC_RELEASE);
  return handles;
}

}  // namespace

Handles& handles_of(std::string_view text) {
  const std::uint64_t key = XXH3_64bits(text.data(), text.size()) | 1;
  for (std::size_t tried = 0; tried < kMostTries; ++tried) {
    Handles& handles = table[(key / 2 + tried) % table.size()];
    std::uint64_t found = handles.key.load();
    if ((found == 0 && handles.key.compare_exchange_strong(found, key)) || found == key) return filled(handles, text);
  }
  count_loss(layout::Loss::name);
  return filled(shared, "(other names)");
}

}  // namespace memtrace::runtime::frameworks
