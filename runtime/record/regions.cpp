#include "runtime/record/regions.h"

#include "runtime/record/recording.h"

namespace memtrace::runtime {
namespace {

// They outlast a ledger, so that a pop finds a push that came before a fork or a waking.
constinit thread_local std::array<std::int32_t, static_cast<std::size_t>(RegionSource::count)> depths{};

Names* present_names() {
  const Process* process = the_process.load(std::memory_order_acquire);
  return process == nullptr ? nullptr : process->names.load(std::memory_order_acquire);
}

[[gnu::noinline]] Names* make_names() {
  if (this_thread.busy || open_ledger() == nullptr) return nullptr;
  with_ledger([](Process& process, Ledger& ledger) { process.names = ledger.names(); });
  return present_names();
}

[[gnu::noinline]] void count_exactly(layout::Loss loss) {
  if (this_thread.busy || open_ledger() == nullptr) return;
  if (layout::Header* header = ledger_header())
    __atomic_add_fetch(&header->losses[static_cast<std::size_t>(loss)], 1, __ATOMIC_RELAXED);
}

[[gnu::noinline]] Name* add_name(Names& names, Name* parent, layout::NameKind kind, std::string_view text) {
  Name* name = nullptr;
  if (names.has_room_under(parent)) {
    with_ledger([&](Process& process, Ledger& ledger) {
      if (process.names == &names) name = ledger.add_name(parent, kind, text);
    });
  }
  if (name == nullptr) count_exactly(layout::Loss::name);
  return name;
}

Name* name_among(Names& names, Name* parent, layout::NameKind kind, std::string_view text) {
  if (text.empty()) text = "(unnamed)";
  Name* known = names.find(parent, kind, text);
  return known != nullptr ? known : add_name(names, parent, kind, text);
}

// Otherwise their blocks would count for whichever region is open when they are next settled.
void settle_hot_blocks() {
  const HotBlocks* hot = the_process.load()->hot.load(std::memory_order_acquire);
  if (hot != nullptr && hot->is_unsettled()) [[unlikely]]
    with_ledger([](Process&, Ledger& ledger) { ledger.settle(); });
}

}  // namespace

std::string_view name_in(const char* text) {
  return text == nullptr ? std::string_view() : std::string_view(text, strnlen(text, sizeof(layout::NameText)));
}

Name* name_for(Name* parent, layout::NameKind kind, std::string_view text) {
  Names* names = present_names();
  if (names == nullptr) names = make_names();
  return names == nullptr ? nullptr : name_among(*names, parent, kind, text);
}

int push_region(RegionSource source, std::string_view name) {
  const std::int32_t around = depths[static_cast<std::size_t>(source)];
  depths[static_cast<std::size_t>(source)] = around + (around < INT32_MAX ? 1 : 0);
  Names* names = present_names();
  if (names == nullptr && (names = make_names()) == nullptr) return around;
  OpenRegions& open = open_regions;
  if (open.names != names) [[unlikely]]
    open = {names, nullptr, 0, thread_id() == the_process.load()->pid};
  Name* region = open.unnamed == 0 ? name_among(*names, open.innermost, layout::NameKind::region, name) : nullptr;
  if (region == nullptr) {
    ++open.unnamed;
    return around;
  }
  settle_hot_blocks();
  names->enter(*region);
  return around;
}

int pop_region(RegionSource source) {
  std::int32_t& depth = depths[static_cast<std::size_t>(source)];
  if (depth == 0) {
    count_exactly(layout::Loss::unmatched_pop);
    return -1;
  }
  Names* names = present_names();
  OpenRegions& open = open_regions;
  if (names == nullptr || open.names != names) return --depth;
  if (open.unnamed != 0) {
    --open.unnamed;
  } else if (open.innermost != nullptr) {
    settle_hot_blocks();
    names->leave();
  }
  return --depth;
}

}  // namespace memtrace::runtime
