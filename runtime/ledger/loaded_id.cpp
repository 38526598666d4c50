#include "runtime/ledger/loaded_id.h"

#include "runtime/layout/module_id.h"
#include "runtime/ledger/page_loan.h"

namespace memtrace::runtime {

layout::ModuleId id_of(const LoadedModule& module) {
  std::optional<PageLoan> loan;
  return layout::module_id(module.segments, [&](const layout::Segment& segment, std::size_t offset, std::size_t size) {
    const std::uintptr_t start = module.bias + segment.p_vaddr + offset;
    const layout::Segment* loaded = module.segment_at(start);
    if (loaded == nullptr || loaded != module.segment_at(start + size - 1)) return std::span<const std::uint8_t>();
    if (segment.p_type == PT_GNU_EH_FRAME) {
      if (offset == 0) loan.emplace(module, start).allow({start, start + segment.p_filesz});
      loan->borrow({start, start + size});
    }
    return std::span(reinterpret_cast<const std::uint8_t*>(start), size);
  });
}

}  // namespace memtrace::runtime
