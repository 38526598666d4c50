// The job file's attributes, tables and columns, each declared once. docs/file-format.md describes them.
// A row's id is its index. A new column has a `Since`, and a change of meaning has a step in upgrade.cpp.
// tests/formats has a listing of each version, which a test holds against this.
#pragma once

#include <tuple>

#include "aggregator/model/job.h"

namespace memtrace::aggregator::schema {

constexpr const char* kFormat = "memtrace";
constexpr std::int64_t kFormatVersion = 2;

// Stands for a rank or a process where a row belongs to none.
constexpr std::int32_t kNone = -1;

void job_attributes(auto& facts, auto& mode, auto attribute) {
  attribute("job_key", facts.key);
  attribute("job_id", facts.id);
  attribute("size", facts.size);
  attribute("mode", mode);
  attribute("sampling", facts.sampling);
  attribute("memtrace_version", facts.version);
  attribute("directory", facts.directory);
  attribute("started_unix_s", facts.started_unix_s);
}

struct CommandRow {
  static constexpr const char* kTable = "command";
  std::string word;
  void columns(auto column) { column("word", word); }
};

struct PairRow {
  std::string name;
  std::string value;
  void columns(auto column) {
    column("name", name);
    column("value", value);
  }
};
struct TagRow : PairRow {
  static constexpr const char* kTable = "tags";
};
struct VariableRow : PairRow {
  static constexpr const char* kTable = "environment";
};

struct ChosenRow {
  static constexpr const char* kTable = "chosen_ranks";
  std::int32_t rank;
  void columns(auto column) { column("rank", rank); }
};

// A row of tables.h, with the rank or the process that it belongs to.
template <typename Tables, typename Row>
struct OwnedRow {
  static constexpr const char* kTable = Row::kTable;
  std::int32_t owner;
  Row row;
  void columns(auto column) {
    column(Tables::kOwner, owner);
    row.columns(column);
  }
};

struct WarningRow {
  static constexpr const char* kTable = "warnings";
  std::int32_t rank;
  std::string text;
  void columns(auto column) {
    column("rank", rank);
    column("text", text);
  }
};

struct NodeRow {
  static constexpr const char* kTable = "nodes";
  std::string host;
  Node node;
  void columns(auto column) {
    column("host", host);
    column("memory", node.memory, kBytes);
  }
};

struct RankRow {
  static constexpr const char* kTable = "ranks";
  std::int32_t rank;
  std::uint32_t node;
  bool end_delivered;
  RankFacts facts;
  void columns(auto column) {
    column("rank", rank);
    column("node", node);
    column("main_process", facts.main_process);
    column("whole", end_delivered);
    facts.columns(column);
  }
};

struct ProcessRow {
  static constexpr const char* kTable = "processes";
  std::int32_t rank;
  ProcessFacts facts;
  void columns(auto column) {
    column("rank", rank);
    facts.columns(column);
  }
};

struct PeakRow {
  static constexpr const char* kTable = "peaks";
  std::uint32_t process;
  MemoryKind kind;
  Peak peak;
  void columns(auto column) {
    column("process", process);
    column("kind", kind);
    peak.columns(column);
  }
};

struct UsageRow {
  static constexpr const char* kTable = "usage";
  std::uint32_t process;
  Usage usage;
  void columns(auto column) {
    column("process", process);
    column("stack", usage.stack);
    column("kind", usage.kind);
    column("allocations", usage.allocations);
    column("allocated", usage.allocated, kBytes);
    column("live_blocks", usage.live_blocks);
    column("live", usage.live, kBytes);
    column("at_peak", usage.at_peak, kBytes);
    column("allocations_variance", usage.allocations_variance);
    column("allocated_variance", usage.allocated_variance, kBytesSquared);
    column("live_variance", usage.live_variance, kBytesSquared);
    column("at_peak_variance", usage.at_peak_variance, kBytesSquared);
  }
};

struct SeriesRow {
  static constexpr const char* kTable = "series";
  std::int32_t rank;
  std::int32_t process;
  SeriesKey key;
  Duration step_s;
  void columns(auto column) {
    column("rank", rank);
    column("process", process);
    column("subject", key.subject);
    column("kind", key.kind);
    column("stack", key.stack);
    column("step_s", step_s);
  }
};

struct SampleRow {
  static constexpr const char* kTable = "samples";
  std::uint32_t series;
  Sample sample;
  void columns(auto column) {
    column("series", series);
    column("time_s", sample.time_s);
    column("min", sample.min, kBytes);
    column("max", sample.max, kBytes);
  }
};

struct ModuleRow {
  static constexpr const char* kTable = "modules";
  Module module;
  std::string problem;
  void columns(auto column) {
    column("build_id", module.id);
    column("path", module.path);
    column("function", module.function);
    column("problem", problem);
  }
};

struct LocationRow {
  static constexpr const char* kTable = "locations";
  Location location;
  void columns(auto column) {
    column("module", location.module);
    column("address", location.address);
  }
};

struct FrameRow {
  static constexpr const char* kTable = "frames";
  Frame frame;
  void columns(auto column) {
    column("parent", frame.parent);
    column("location", frame.location);
  }
};

struct NameRow {
  static constexpr const char* kTable = "names";
  std::string text;
  void columns(auto column) { column("text", text); }
};

struct SymbolRow {
  static constexpr const char* kTable = "symbols";
  LocationId location;
  std::uint32_t function;
  std::uint32_t file;
  std::int64_t line;
  void columns(auto column) {
    column("location", location);
    column("function", function);
    column("file", file);
    column("line", line);
  }
};

// Visits an empty row of each table.
void each_table(auto visit) {
  std::apply([&](auto... rows) { (visit(rows), ...); },
             std::tuple<CommandRow, TagRow, VariableRow, ChosenRow, WarningRow, NodeRow, RankRow, ProcessRow, PeakRow,
                        UsageRow, SeriesRow, SampleRow, ModuleRow, LocationRow, FrameRow, NameRow, SymbolRow>());
  const auto owned = [&]<typename Tables, typename Row>(std::vector<Row> Tables::* /*member*/) {
    visit(OwnedRow<Tables, Row>());
  };
  RankTables::tables(owned);
  ProcessTables::tables(owned);
}

}  // namespace memtrace::aggregator::schema
