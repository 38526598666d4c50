// The pieces that the JSON views share. Users' scripts rely on their fields: add to them, but never rename or retype
// one.
#pragma once

#include <nlohmann/json.hpp>

#include "launcher/views/views.h"

// A moment or a duration is a plain number.
template <typename Tag>
struct nlohmann::adl_serializer<memtrace::Seconds<Tag>> {
  static void to_json(auto& json, double seconds) { json = seconds; }
};

namespace memtrace::cli::json {

using Json = nlohmann::ordered_json;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}
inline Json or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }
inline Json or_null(std::int64_t number) { return number == 0 ? Json() : Json(number); }

// Sets the field and its error.
void set(Json& object, const std::string& name, const analysis::Estimate& estimate, bool known = true);

Json of_frames(const std::vector<analysis::NamedFrame>& frames);
// Its kind, function, file, line, module, via, component, label, array and space.
Json of_place(const analysis::KeptPlace& place);
Json of_place(const analysis::Site& site);
Json of_place(const analysis::NamedOwner& owner);
// The same, with its id, stack and figures.
Json of_site(const Report& report, std::size_t id);
// Each with `name` for its bytes.
Json of_shares(const Report& report, const std::vector<analysis::Share>& shares, const char* name);
Json of_gap(const analysis::JobGap& gap);
Json of_gaps(const std::vector<FileGap>& gaps);
// `tree`, `routines` and `device_tree`.
Json of_routines_at_peak(const Report& report);
Json of_trends(const std::optional<analysis::RankTrends>& trends, double at_ranks);
Json of_nodes(const Report& report);
Json of_devices(const Report& report);
// `copies`, `bad_copies` and `pending_calls`.
Json of_device_calls(const Report& report);
// Its figures, and with --all its samples.
Json of_reading(const Report& report, const analysis::Reading* reading);
Json of_telemetry(const Report& report);

// With its `schema`.
std::string document(const Json& fields);

}  // namespace memtrace::cli::json
