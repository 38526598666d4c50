// Whether a leak is lost or held, as text and as JSON.
#pragma once

#include "launcher/views/json.h"

namespace memtrace::cli {

// Empty if none of its ranks was scanned.
std::string holder_lines(const analysis::Leak& leak);

// "lost", "held by the global `cache`", or empty if that is unknown.
std::string holder_phrase(const analysis::Holders& holders);

// How to find the holders of the leaks that have none yet. Empty if that would not help.
std::string holders_advice(const Report& report);

// The leaks that a scan could speak of, for `ctl holders`.
std::string holders_text(const Report& report);

namespace json {

// `state`, `held_by` and `scan`.
Json of_holders(const analysis::Holders& holders);

}  // namespace json
}  // namespace memtrace::cli
