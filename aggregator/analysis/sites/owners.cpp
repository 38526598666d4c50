#include "aggregator/analysis/sites/owners.h"

namespace memtrace::analysis {

NamedOwner::Key NamedOwner::key() const {
  // The allocator is one owner, whichever blocks pin it.
  if (kind == OwnerKind::allocator) return {kind, {}, {}, {}, 0, {}, {}};
  if (!place) return {kind, {}, label, kind == OwnerKind::files_in_ram ? std::string_view() : path, 0, {}, {}};
  const NamedFrame& at = place->at;
  return {kind,
          place->kind,
          at.function,
          at.file,
          at.function.empty() ? static_cast<std::int64_t>(at.offset) : at.line,
          at.module(),
          place->array};
}

const char* NamedOwner::kind_name() const {
  if (kind == OwnerKind::thread_stacks) return "thread_stack";
  if (place) return name_of(place->kind);
  if (kind == OwnerKind::static_data || (kind == OwnerKind::copy_on_write && !path.empty())) return "static";
  if (kind == OwnerKind::files_in_ram || kind == OwnerKind::file || kind == OwnerKind::code) return "file";
  return kind == OwnerKind::shared ? "shared" : "resident";
}

std::string_view NamedOwner::place_label() const {
  if (kind == OwnerKind::files_in_ram) return count > 1 ? label : path;
  if (kind == OwnerKind::file || kind == OwnerKind::code || kind == OwnerKind::shared) return path;
  if (kind == OwnerKind::site && place) return place->array.variable;
  return path.empty() ? std::string_view() : label;
}

NamedOwner name_owner(const Owner& owner, const Sites& sites) {
  NamedOwner named{owner.owner, {}, {}, owner.label, owner.path, owner.count, owner.in_use};
  if (owner.stack == kRootFrame) return named;
  named.place = sites.site_of(owner.stack, owner.kind);
  if (owner.owner != OwnerKind::thread_stacks) named.site = sites.id_of(owner.stack, owner.kind);
  return named;
}

}  // namespace memtrace::analysis
