#include "launcher/export/trace.h"

#include <fmt/core.h>

#include <cmath>

#include "share/lib/profile/gauge_names.h"

namespace memtrace::cli {
namespace {

// Perfetto drops what happens before zero, and a rank may start before rank 0.
std::int64_t microseconds(double time_s) { return std::llround(std::max(time_s, 0.0) * 1e6); }

}  // namespace

Trace::Trace(Sink& sink, double origin_s) : sink_(sink), origin_s_(origin_s) { sink_.write("["); }

void Trace::event(char phase, std::string_view quoted_name, double time_s, std::string_view arguments,
                  std::string_view more, std::int64_t thread) {
  sink_.write(fmt::format(R"({}{{"ph":"{}","name":{},"pid":{},"tid":{},"ts":{},{}"args":{{{}}}}})",
                          std::exchange(separator_, ",\n"), phase, quoted_name, group_, thread == 0 ? group_ : thread,
                          microseconds(origin_s_ + time_s), more, arguments));
}

void Trace::begin_group(std::string_view name) {
  ++group_;
  event('M', R"("process_name")", 0, R"("name":)" + json_string(name));
  event('M', R"("process_sort_index")", 0, fmt::format(R"("sort_index":{})", group_));
}

void Trace::point(std::string_view quoted_name, std::string_view quoted_unit, double time_s, double value) {
  event('C', quoted_name, time_s, fmt::format("{}:{}", quoted_unit, std::isfinite(value) ? value : 0));
}

void Trace::counters(std::string_view name, std::string_view unit, const History& history, double end_s) {
  const std::string quoted = json_string(name);
  const std::string quoted_unit = json_string(unit);
  for (const Sample& sample : history.samples)
    point(quoted, quoted_unit, sample.time_s, static_cast<double>(sample.max));
  if (!history.samples.empty() && end_s > history.samples.back().time_s)
    point(quoted, quoted_unit, end_s, static_cast<double>(history.samples.back().max));
}

void Trace::counters(std::string_view name, std::string_view unit, const analysis::Reading& reading, double scale) {
  const std::string quoted = json_string(name);
  const std::string quoted_unit = json_string(unit);
  const auto figure = reading.gauge.unit == gauge::kInBytes ? &GaugeSample::max : &GaugeSample::mean;
  for (const GaugeSample& sample : reading.samples) point(quoted, quoted_unit, sample.time_s, sample.*figure * scale);
  if (!reading.samples.empty() && reading.gauge.to_s > reading.samples.back().time_s)
    point(quoted, quoted_unit, reading.gauge.to_s, reading.samples.back().*figure * scale);
}

void Trace::instant(std::string_view name, double time_s, std::string_view arguments) {
  event('i', json_string(name), time_s, arguments, R"("s":"t",)");
}

void Trace::span(std::string_view name, double from_s, double seconds, std::int64_t thread,
                 std::string_view arguments) {
  const std::int64_t duration = microseconds(origin_s_ + from_s + seconds) - microseconds(origin_s_ + from_s);
  event('X', json_string(name), from_s, arguments, fmt::format(R"("dur":{},)", duration), thread);
}

std::int64_t Trace::add_track(std::string_view name) {
  event('M', R"("thread_name")", 0, R"("name":)" + json_string(name), "", ++last_track_);
  return last_track_;
}

void Trace::finish() { sink_.write("\n]\n"); }

}  // namespace memtrace::cli
