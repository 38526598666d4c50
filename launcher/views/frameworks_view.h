// What frameworks say of their blocks and their caches, as text and as JSON. Each text may be empty.
#pragma once

#include "launcher/views/json.h"

namespace memtrace::cli {

// `"psi" in Host [kokkos]`, `on cuda:0 [torch]`
std::string framework_phrase(const analysis::FrameworkName& named);

// Allocated against reserved, in each cache.
std::string caches_text(const Report& report);
json::Json caches_json(const Report& report);

// Under the verdict of a job that ran out: its region, its largest View, and the state of the cache that refused.
std::string death_terms_lines(const Report& report);
// Empty unless a cache refused.
std::string cache_remedy(const Report& report);
// `region`, `cause` and `cache`.
json::Json death_terms_json(const Report& report);

}  // namespace memtrace::cli
