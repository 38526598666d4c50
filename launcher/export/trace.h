// Chrome's trace format, which Perfetto reads too.
#pragma once

#include "launcher/export/exports.h"

namespace memtrace::cli {

class Trace {
 public:
  // `origin_s` is added to every time.
  explicit Trace(Sink& sink, double origin_s = 0);

  // What follows is in a group of tracks of this name.
  void begin_group(std::string_view name);

  // The track `name`, whose one value is called `unit`. A size is drawn at each sample's largest, and a share or a rate
  // at its mean. The last is drawn up to the end.
  void counters(std::string_view name, std::string_view unit, const History& history, double end_s);
  void counters(std::string_view name, std::string_view unit, const analysis::Reading& reading, double scale = 1);

  // `arguments` are the fields of a JSON object.
  void instant(std::string_view name, double time_s, std::string_view arguments = "");
  void span(std::string_view name, double from_s, double seconds, std::int64_t thread, std::string_view arguments = "");
  // A track for spans, which is no thread of the program's. Returns what stands for its thread.
  std::int64_t add_track(std::string_view name);

  void finish();

 private:
  void point(std::string_view quoted_name, std::string_view quoted_unit, double time_s, double value);
  void event(char phase, std::string_view quoted_name, double time_s, std::string_view arguments,
             std::string_view more = "", std::int64_t thread = 0);

  Sink& sink_;
  double origin_s_;
  int group_ = 0;
  std::int64_t last_track_ = 1 << 23;  // above any thread's id
  const char* separator_ = "\n";
};

}  // namespace memtrace::cli
