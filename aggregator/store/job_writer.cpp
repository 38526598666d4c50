#include "aggregator/store/job_file.h"
#include "aggregator/store/schema.h"
#include "aggregator/store/table.h"

namespace memtrace::aggregator {
namespace {

using namespace schema;
using hdf5::TableWriter;

template <typename Row, typename Items, typename ToRow>
void write_table(hid_t file, const Items& items, ToRow to_row) {
  TableWriter<Row> table(file);
  for (const auto& item : items) table.add(to_row(item));
  table.finish();
}

// A table of tables is left out while it has no rows.
template <typename Tables>
void write_tables(hid_t file, const std::vector<std::pair<std::int32_t, const Tables*>>& all) {
  Tables::tables([&]<typename Row>(std::vector<Row> Tables::*member) {
    std::optional<TableWriter<OwnedRow<Tables, Row>>> table;
    for (const auto& [owner, tables] : all) {
      for (const Row& row : tables->*member) (table ? *table : table.emplace(file)).add({owner, row});
    }
    if (table) table->finish();
  });
}

void write_job(hid_t file, const Job& job) {
  hdf5::write_attribute(file, "format", std::string(kFormat));
  hdf5::write_attribute(file, "format_version", kFormatVersion);
  hdf5::write_attribute(file, "finished", std::int64_t{job.finished ? 1 : 0});
  const std::string mode = name_of(job.facts.mode);
  job_attributes(job.facts, mode,
                 [&](const char* name, const auto& value) { hdf5::write_attribute(file, name, value); });
  write_table<CommandRow>(file, job.facts.command, [](const std::string& word) { return CommandRow{word}; });
  write_table<TagRow>(file, job.facts.tags, [](const auto& tag) { return TagRow{{tag.first, tag.second}}; });
  write_table<VariableRow>(file, job.facts.environment, [](const auto& variable) {
    return VariableRow{{variable.first, variable.second}};
  });

  if (!job.facts.chosen.empty())
    write_table<ChosenRow>(file, job.facts.chosen, [](int rank) { return ChosenRow{rank}; });

  TableWriter<WarningRow> warnings(file);
  for (const std::string& text : job.warnings) warnings.add({kNone, text});
  for (const auto& [number, rank] : job.ranks) {
    for (const std::string& text : rank.facts.warnings) warnings.add({number, text});
  }
  warnings.finish();
}

void write_code(hid_t file, const Job& job) {
  write_table<ModuleRow>(file, job.tree.modules(), [&](const Module& module) {
    const auto problem = job.module_problems.find(static_cast<ModuleIndex>(&module - job.tree.modules().data()));
    return ModuleRow{module, problem == job.module_problems.end() ? "" : problem->second};
  });
  write_table<LocationRow>(file, job.tree.locations(), [](const Location& location) { return LocationRow{location}; });
  write_table<FrameRow>(file, job.tree.frames(), [](const Frame& frame) { return FrameRow{frame}; });

  TableWriter<NameRow> names(file);
  TableWriter<SymbolRow> symbols(file);
  std::unordered_map<std::string_view, std::uint32_t> name_ids;
  const auto id_of = [&](std::string_view text) {
    const auto [entry, is_new] = name_ids.try_emplace(text);
    if (is_new) entry->second = names.add({std::string(text)});
    return entry->second;
  };
  id_of("");
  for (LocationId location{}; location < job.tree.locations().end_id(); ++location) {
    const auto found = job.symbols.find(location);
    if (found == job.symbols.end()) continue;
    for (const Symbol& symbol : found->second)
      symbols.add({location, id_of(symbol.function), id_of(symbol.file), symbol.line});
  }
  names.finish();
  symbols.finish();
}

class RankWriter {
 public:
  explicit RankWriter(hid_t file)
      : file_(file), ranks_(file), processes_(file), peaks_(file), usage_(file), series_(file), samples_(file) {}

  void add(int number, const Rank& rank, std::uint32_t node) {
    RankRow row{number, node, rank.end_delivered, rank.facts};
    row.facts.main_process = ProcessId{std::numeric_limits<std::uint32_t>::max()};
    add_history(number, kNone, {Subject::tree_pss}, rank.tree_pss);
    for (const auto& [id, process] : rank.processes) {
      const std::uint32_t index = add_process(number, process);
      if (id == rank.facts.main_process) row.facts.main_process = ProcessId{index};
    }
    ranks_.add(row);
    rank_tables_.emplace_back(number, &rank.tables);
  }

  void finish() {
    ranks_.finish();
    processes_.finish();
    peaks_.finish();
    usage_.finish();
    series_.finish();
    samples_.finish();
    write_tables(file_, rank_tables_);
    write_tables(file_, process_tables_);
  }

 private:
  std::uint32_t add_process(int rank, const Process& process) {
    const std::uint32_t index = processes_.add({rank, process.facts});
    process_tables_.emplace_back(index, &process.tables);
    for (std::size_t kind = 0; kind < kMemoryKinds; ++kind) {
      const Peak& peak = process.facts.peaks[kind];
      if (peak.bytes != 0) peaks_.add({index, static_cast<MemoryKind>(kind), peak});
    }
    for (const Usage& usage : process.usage) {
      if (usage.allocations > 0) usage_.add({index, usage});
    }
    for (const auto& [key, history] : process.series) add_history(rank, static_cast<std::int32_t>(index), key, history);
    return index;
  }

  void add_history(int rank, std::int32_t process, const SeriesKey& key, const History& history) {
    const std::uint32_t index = series_.add({rank, process, key, history.step_s});
    for (const Sample& sample : history.samples) samples_.add({index, sample});
  }

  hid_t file_;
  std::vector<std::pair<std::int32_t, const RankTables*>> rank_tables_;
  std::vector<std::pair<std::int32_t, const ProcessTables*>> process_tables_;
  TableWriter<RankRow> ranks_;
  TableWriter<ProcessRow> processes_;
  TableWriter<PeakRow> peaks_;
  TableWriter<UsageRow> usage_;
  TableWriter<SeriesRow> series_;
  TableWriter<SampleRow> samples_;
};

void write_ranks(hid_t file, const Job& job) {
  TableWriter<NodeRow> nodes(file);
  std::map<std::string_view, std::uint32_t> node_ids;
  for (const auto& [host, node] : job.nodes) node_ids[host] = nodes.add({host, node});
  nodes.finish();
  RankWriter ranks(file);
  for (const auto& [number, rank] : job.ranks) ranks.add(number, rank, node_ids.at(rank.host));
  ranks.finish();
}

}  // namespace

std::string encode_job(const Job& job) {
  return hdf5::make_image([&](hid_t file) {
    write_job(file, job);
    write_code(file, job);
    write_ranks(file, job);
  });
}

}  // namespace memtrace::aggregator
