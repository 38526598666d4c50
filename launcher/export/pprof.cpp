// A profile for pprof. Joined messages merge, so it is written one small Profile at a time.
#include <cmath>

#include "launcher/export/exports.h"
#include "launcher/export/pprof.pb.h"
#include "launcher/output/gzip.h"
#include "launcher/views/regions_view.h"

namespace memtrace::cli {
namespace {

class PprofWriter {
 public:
  PprofWriter(const Export& from, Sink& sink)
      : from_(from), paths_(from.report.job), gzip_([&sink](std::string_view bytes) { sink.write(bytes); }) {}

  void write() {
    text("");  // the format wants this one first
    add_heading();
    from_.each_rank("Writing stacks", [this](int number, const Rank& rank) {
      for (const auto& [id, process] : rank.shown().processes) {
        for (const Usage& usage : process.usage) {
          if (usage.allocations > 0 && from_.takes(usage.stack, usage.kind)) add_sample(number, usage);
        }
      }
    });
    for (std::size_t line = 0; line < paths_.lines().size(); ++line) add_location(line + 1, paths_.lines()[line]);
    send();
    gzip_.finish();
  }

 private:
  std::int64_t text(std::string_view given) {
    const auto [entry, is_new] = texts_.try_emplace(std::string(given), texts_.size());
    if (is_new) piece_.add_strings(plain_text(given));
    return entry->second;
  }

  void send() {
    gzip_.write(piece_.SerializeAsString());
    piece_.Clear();
  }

  // The first four have the names that pprof's own flags choose, such as -inuse_space.
  void add_heading() {
    const char* unit = from_.kinds.has(MemoryKind::mpi_object) ? "count" : "bytes";
    for (const auto& [name, its_unit] : {std::pair("alloc_objects", "count"),
                                         {"alloc_space", unit},
                                         {"inuse_objects", "count"},
                                         {"inuse_space", unit},
                                         {"peak_space", unit}}) {
      pprof::Figure& figure = *piece_.add_figures();
      figure.set_name(text(name));
      figure.set_unit(text(its_unit));
    }
    piece_.set_default_figure(text(from_.at_end ? "inuse_space" : "peak_space"));
    piece_.set_started_unix_ns(std::llround(from_.report.job.facts.started_unix_s * 1e9));
    piece_.set_duration_ns(std::llround(from_.report.overview.duration_s * 1e9));
    const std::vector<std::string>& command = from_.report.job.facts.command;
    mapping(command.empty() ? std::string_view() : command.front());  // pprof takes the first for the program
  }

  void add_sample(int rank, const Usage& usage) {
    pprof::Sample& sample = *piece_.add_samples();
    for (const analysis::CallPaths::Line line : paths_.of(usage.stack)) sample.add_locations(line + 1);
    for (const Bytes value :
         {std::lround(usage.allocations), usage.allocated, std::lround(usage.live_blocks), usage.live, usage.at_peak}) {
      sample.add_values(value);
    }
    const auto [region, is_new] = regions_.try_emplace(usage.stack);
    if (is_new) region->second = region_phrase(analysis::region_of(from_.report.job, usage.stack));
    for (const auto& [name, value] : {std::pair("rank", std::to_string(rank)),
                                      {"kind", kMemoryKindNames[index_of(usage.kind)]},
                                      {"region", region->second}}) {
      if (value.empty()) continue;
      pprof::Label& label = *sample.add_labels();
      label.set_name(text(name));
      label.set_value(text(value));
    }
    send();
  }

  // Each says that it has its names, so that pprof does not look for the file.
  std::uint64_t mapping(std::string_view path) {
    const auto [entry, is_new] = mappings_.try_emplace(path, mappings_.size() + 1);
    if (is_new) {
      pprof::Mapping& added = *piece_.add_mappings();
      added.set_id(entry->second);
      added.set_path(text(path));
      added.set_has_functions(true);
    }
    return entry->second;
  }

  void add_location(std::uint64_t id, const analysis::NamedFrame& frame) {
    pprof::Function& function = *piece_.add_functions();
    function.set_id(id);
    function.set_name(text(frame.label()));
    function.set_file(text(frame.file));
    pprof::Location& location = *piece_.add_locations();
    location.set_id(id);
    location.set_mapping(mapping(frame.module_path));
    pprof::Line& line = *location.add_lines();
    line.set_function(id);
    line.set_line(frame.line);
    send();
  }

  const Export& from_;
  analysis::CallPaths paths_;
  Gzip gzip_;
  pprof::Profile piece_;
  std::unordered_map<std::string, std::int64_t> texts_;
  std::map<std::string_view, std::uint64_t> mappings_;
  std::unordered_map<FrameId, std::string> regions_;
};

}  // namespace

void write_pprof(const Export& from, Sink& sink) { PprofWriter(from, sink).write(); }

}  // namespace memtrace::cli
