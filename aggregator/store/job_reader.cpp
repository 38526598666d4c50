#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "aggregator/model/outlines.h"
#include "aggregator/store/crash_guard.h"
#include "aggregator/store/job_file.h"
#include "aggregator/store/schema.h"
#include "aggregator/store/table.h"
#include "aggregator/store/upgrade.h"
#include "share/lib/os/descriptor.h"
#include "share/lib/os/files.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/user_error.h"

namespace memtrace::aggregator {
namespace {

using namespace schema;
using hdf5::read_table;
using hdf5::Source;

constexpr std::string_view kHdf5Signature = "\x89HDF\r\n\x1a\n";
constexpr std::size_t kMaxFileBytes = std::size_t{16} << 30;

void require(bool condition) {
  if (!condition) throw std::out_of_range("a reference");
}

UserError not_ours(const std::string& name) {
  return {name + " is not a memtrace job file", "name the .h5 file that `memtrace PROGRAM` wrote"};
}

// So that gigabytes of a program's own results are not read in vain. Our attributes are written first.
bool may_be_ours(const os::Descriptor& file) {
  constexpr off_t kSmallFile = 16 << 20;
  if (lseek(file.get(), 0, SEEK_END) <= kSmallFile) return true;
  std::string start(1 << 20, '\0');
  return pread(file.get(), start.data(), start.size(), 0) < 0 || start.find(kFormat) != std::string::npos;
}

std::string read_image(const std::filesystem::path& path, const std::string& name) {
  for (int attempt = 0;; ++attempt) {
    os::refresh_names_beside(path);
    const auto file = os::Descriptor::open(path, O_RDONLY | O_NONBLOCK);
    std::string start(kHdf5Signature.size(), '\0');
    if (file && pread(file.get(), start.data(), start.size(), 0) >= 0) {
      if (start != kHdf5Signature || !may_be_ours(file)) throw not_ours(name);
      if (lseek(file.get(), 0, SEEK_END) > static_cast<off_t>(kMaxFileBytes)) {
        throw UserError(name + " is larger than the 16 GiB that a job file may be", "check that it is the right file");
      }
      if (auto image = file.read_all(kMaxFileBytes)) return std::move(*image);
    }
    if (errno == ESTALE && attempt < 8) continue;  // on NFS, the next commit has replaced it
    throw UserError(fmt::format("cannot read {}: {}", name, std::strerror(errno)),
                    "check the file's name and permissions; a job's summary gives the name");
  }
}

std::int64_t format_version(hid_t file, const std::string& name) {
  std::string format;
  try {
    hdf5::read_attribute(file, "format", format);
  } catch (const hdf5::Error&) {
    throw not_ours(name);
  }
  if (format != kFormat) throw not_ours(name);
  std::int64_t version = 0;
  hdf5::read_attribute(file, "format_version", version);
  if (version > kFormatVersion) {
    throw UserError(
        fmt::format("{} is from a later release of memtrace: it has format version {}, and this one reads up to {}",
                    name, version, kFormatVersion),
        "read it with a newer memtrace");
  }
  if (version < 1) throw hdf5::Error("its format version");
  return version;
}

template <typename Row, typename Visit>
void read_table_if_present(const Source& file, Visit visit) {
  if (H5Lexists(file.file, Row::kTable, H5P_DEFAULT) > 0) read_table<Row>(file, visit);
}

template <typename Tables, typename TablesOf>
void read_tables(const Source& file, const Job& job, TablesOf tables_of) {
  Tables::tables([&]<typename Row>(std::vector<Row> Tables::*member) {
    read_table_if_present<OwnedRow<Tables, Row>>(file, [&](OwnedRow<Tables, Row>& stored) {
      stored.row.columns([&]<typename Value>(const char*, const Value& value, auto...) {
        if constexpr (std::is_same_v<Value, FrameId>) require(value < job.tree.frames().end_id());
      });
      (tables_of(stored.owner).*member).push_back(std::move(stored.row));
    });
  });
}

void read_facts(const Source& file, Job& job) {
  std::int64_t finished = 0;
  hdf5::read_attribute(file.file, "finished", finished);
  job.finished = finished != 0;
  std::string mode;
  job_attributes(job.facts, mode, [&](const char* name, auto& value) { hdf5::read_attribute(file.file, name, value); });
  job.facts.mode = enum_named<Mode>(mode);
  require(job.facts.size > 0 && job.facts.size <= text::kMaxRanks);
  read_table<CommandRow>(file, [&](CommandRow& row) { job.facts.command.push_back(row.word); });
  read_table<TagRow>(file, [&](TagRow& row) { job.facts.tags[row.name] = row.value; });
  read_table<VariableRow>(file, [&](VariableRow& row) { job.facts.environment[row.name] = row.value; });
  read_table_if_present<ChosenRow>(file, [&](ChosenRow& row) { job.facts.chosen.push_back(row.rank); });
  std::ranges::sort(job.facts.chosen);
}

void read_code(const Source& file, Job& job) {
  CallTree& tree = job.tree;
  ModuleIndex modules = 0;
  read_table<ModuleRow>(file, [&](ModuleRow& row) {
    if (!row.problem.empty()) job.module_problems[modules] = row.problem;
    require(tree.add_module(row.module) == modules++);
  });
  LocationId locations{};
  read_table<LocationRow>(file, [&](LocationRow& row) {
    require(row.location.module >= kCutHere && row.location.module < modules);
    require(tree.add_location(row.location) == locations);
    ++locations;
  });
  FrameId frames{};
  read_table<FrameRow>(file, [&](FrameRow& row) {
    const FrameId id = frames;
    ++frames;
    if (id == kRootFrame) return;
    require(row.frame.parent < id && row.frame.location < locations);
    require(tree.add_frame(row.frame.parent, row.frame.location) == id);
  });
  std::vector<std::string> names;
  read_table<NameRow>(file, [&](NameRow& row) { names.push_back(std::move(row.text)); });
  read_table<SymbolRow>(file, [&](SymbolRow& row) {
    job.symbols[row.location].push_back({names.at(row.function), names.at(row.file), row.line});
  });
}

void read_ranks(const Source& file, Job& job) {
  std::vector<std::string> hosts;
  read_table<NodeRow>(file, [&](NodeRow& row) { job.nodes[hosts.emplace_back(row.host)] = row.node; });
  read_table<RankRow>(file, [&](RankRow& row) {
    require(row.rank >= 0 && row.rank < job.facts.size);
    job.ranks[row.rank] = {row.facts, hosts.at(row.node), row.end_delivered, {}, {}};
  });
  read_table<WarningRow>(file, [&](WarningRow& row) {
    (row.rank == kNone ? job.warnings : job.ranks.at(row.rank).facts.warnings).push_back(row.text);
  });

  std::vector<Process*> processes;
  read_table<ProcessRow>(file, [&](ProcessRow& row) {
    processes.push_back(&job.ranks.at(row.rank).processes[static_cast<ProcessId>(processes.size())]);
    processes.back()->facts = row.facts;
  });
  read_table<PeakRow>(file,
                      [&](PeakRow& row) { processes.at(row.process)->facts.peaks[index_of(row.kind)] = row.peak; });
  read_table<UsageRow>(file, [&](UsageRow& row) {
    require(row.usage.stack < job.tree.frames().end_id());
    processes.at(row.process)->usage.push_back(row.usage);
  });

  std::vector<History*> series;
  read_table<SeriesRow>(file, [&](SeriesRow& row) {
    require(row.key.stack < job.tree.frames().end_id());
    series.push_back(row.process == kNone ? &job.ranks.at(row.rank).tree_pss
                                          : &processes.at(row.process)->series[row.key]);
    series.back()->step_s = row.step_s;
  });
  // Rows come series by series. Each is trimmed as the next begins, since a large job has millions.
  History* last = nullptr;
  read_table<SampleRow>(file, [&](SampleRow& row) {
    History* history = series.at(row.series);
    if (last != nullptr && history->samples.empty()) last->samples.shrink_to_fit();
    (last = history)->samples.push_back(row.sample);
  });

  read_tables<RankTables>(file, job, [&](int rank) -> RankTables& { return job.ranks.at(rank).tables; });
  read_tables<ProcessTables>(file, job, [&](int process) -> ProcessTables& { return processes.at(process)->tables; });
}

Job read(const std::filesystem::path& path, bool every_table) {
  const std::string name = text::printable(path.string());
  const auto damaged = [&](std::string_view part) {
    return UserError(fmt::format("{} is cut short or damaged: {} cannot be read", name, part),
                     "copy it again from where the job wrote it");
  };
  const CrashGuard guard(damaged("its text"));
  try {
    const hdf5::Handle image = hdf5::open_image(read_image(path, name));
    const Source file{image, format_version(image, name)};
    Job job;
    read_facts(file, job);
    if (!every_table) return job;
    read_code(file, job);
    read_ranks(file, job);
    upgrade(job, file.version);
    find_models(job);
    return job;
  } catch (const hdf5::Error& error) {
    throw damaged(error.what());
  } catch (const std::out_of_range&) {
    throw damaged("a reference between its tables");
  }
}

}  // namespace

Job read_job(const std::filesystem::path& path) { return read(path, true); }

Job read_job_facts(const std::filesystem::path& path) { return read(path, false); }

}  // namespace memtrace::aggregator
