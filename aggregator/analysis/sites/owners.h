// The owners of resident pages as a reader sees them: each with its line, where it has one.
#pragma once

#include "aggregator/analysis/sites/sites.h"

namespace memtrace::analysis {

// Its texts belong to the job.
struct NamedOwner {
  OwnerKind kind = OwnerKind::unknown;
  std::optional<Site> place;
  std::optional<std::size_t> site;  // if that place allocated anything
  std::string_view label;
  std::string_view path;
  std::int64_t count = 0;
  std::int64_t in_use = 0;

  // Equal for owners that a reader takes for one: the stacks of one site, or one symbol on several ranks.
  using Key =
      std::tuple<OwnerKind, MemoryKind, std::string_view, std::string_view, std::int64_t, std::string_view, ArrayName>;
  [[nodiscard]] Key key() const;

  // The `kind` and the `label` of its place. The label is empty unless it is a symbol, a file or a named array.
  [[nodiscard]] const char* kind_name() const;
  [[nodiscard]] std::string_view place_label() const;
};

NamedOwner name_owner(const Owner& owner, const Sites& sites);

}  // namespace memtrace::analysis
