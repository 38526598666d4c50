// What it means that an owner of resident pages grows, and what to do about it.
#pragma once

#include "aggregator/analysis/sites/owners.h"

namespace memtrace::analysis {

// The `cause` of such growth. Empty if it has none.
std::string_view cause_of(const NamedOwner& owner);

// What that memory is, then the remedy.
std::string note_on(const NamedOwner& owner);

}  // namespace memtrace::analysis
