// Hands a job over to other tools. Each format is written as a stream, so it needs little memory beyond the job.
#pragma once

#include <span>

#include "aggregator/analysis/sites/call_paths.h"
#include "launcher/output/sink.h"
#include "launcher/views/report.h"

namespace memtrace::cli {

struct Export {
  const Report& report;
  analysis::Kinds kinds;  // for the formats that are of call stacks alone
  bool at_end;            // rather than at the peak, where a format holds or prefers one moment
  bool has_progress;

  // Whether it is of the chosen kinds. Memory that is pinned where it lies counts once, as what it was before.
  [[nodiscard]] bool takes(FrameId stack, MemoryKind kind) const;

  // In order, and showing how far it has got.
  void each_rank(const std::string& doing, const std::function<void(int, const Rank&)>& visit) const;
};

// One of `file` and `folder` is null.
struct Format {
  std::string_view name;
  void (*file)(const Export&, Sink&);
  NamedWriters (*folder)(const Export&);
  std::optional<analysis::Kinds> kinds;  // unless the user chooses; null if it holds all
  bool takes_moment;
};
std::span<const Format> export_formats();

NamedWriters csv_tables(const Export& from);
NamedWriters msprof_files(const Export& from);
void write_perfetto(const Export& from, Sink& sink);
void write_pprof(const Export& from, Sink& sink);
void write_folded(const Export& from, Sink& sink);
void write_massif(const Export& from, Sink& sink);
void write_torch_snapshot(const Export& from, Sink& sink);

// Valid UTF-8 with no control character, whatever the user's program has called a thing.
std::string plain_text(std::string_view text);
std::string json_string(std::string_view text);

// "exchange_halo (halo.c:41)"
std::string line_label(const analysis::NamedFrame& frame);
std::string command_text(const Job& job);

// One figure of the chosen kinds, by stack, summed over all processes.
std::map<FrameId, Bytes> sum_by_stack(const Export& from, Bytes Usage::*figure);

}  // namespace memtrace::cli
