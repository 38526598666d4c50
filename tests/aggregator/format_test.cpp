// The job file's schema and the stream's rows, held against the listings of their versions in tests/formats.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <set>
#include <sstream>

#include "aggregator/store/job_file.h"
#include "aggregator/store/schema.h"
#include "aggregator/store/table.h"
#include "share/lib/os/files.h"
#include "share/lib/protocol/limits.h"

namespace memtrace {
namespace {

namespace hdf5 = aggregator::hdf5;
namespace schema = aggregator::schema;
using Lines = std::vector<std::string>;

template <typename Value>
std::string type_name() {
  using Stored = typename hdf5::Cell<Value>::Stored;
  if (std::is_pointer_v<Stored>) return "text";
  return fmt::format("{}{}",
                     std::is_floating_point_v<Stored> ? "f"
                     : std::is_signed_v<Stored>       ? "i"
                                                      : "u",
                     8 * sizeof(Stored));
}

// "TABLE COLUMN TYPE UNIT" for each column that the version has, and "TABLE COLUMN = NAMES" for an enumeration.
Lines schema_listing(std::int64_t version) {
  Lines lines;
  JobFacts facts;
  std::string mode;
  schema::job_attributes(facts, mode, [&]<typename Value>(const char* name, const Value&) {
    lines.push_back(fmt::format("/ {} {}", name, type_name<Value>()));
  });
  schema::each_table([&]<typename Row>(Row row) {
    row.columns([&]<typename Value>(const char* name, const Value& value, auto... traits) {
      if (trait_among(Since(), traits...).version > version) return;
      const std::string_view unit = trait_among(hdf5::Cell<Value>::kUnit, traits...).name;
      lines.push_back(
          fmt::format("{} {} {}{}{}", Row::kTable, name, type_name<Value>(), unit.empty() ? "" : " ", unit));
      if constexpr (Named<Value>)
        lines.push_back(fmt::format("{} {} = {}", Row::kTable, name, fmt::join(names_of(value), ",")));
    });
  });
  return lines;
}

Lines stream_listing() {
  Lines lines{fmt::format("kinds {}", fmt::join(kMemoryKindNames, " ")),
              fmt::format("subjects {}", fmt::join(kSubjectNames, " "))};
  const auto add = [&](std::string line, auto row) {
    row.columns([&]<typename Value>(const char* name, const Value& value, auto...) {
      line += fmt::format(" {}:{}", name, type_name<Value>());
      if constexpr (Named<Value>) line += fmt::format("/{}", names_of(value).size());
    });
    lines.push_back(line);
  };
  add("rank", RankFacts());
  add("process", ProcessFacts());
  const auto add_table = [&]<typename Tables, typename Row>(std::vector<Row> Tables::*) { add(Row::kTable, Row()); };
  RankTables::tables(add_table);
  ProcessTables::tables(add_table);
  return lines;
}

Lines stored_listing(const std::string& name) {
  Lines lines;
  std::istringstream text(os::read_file(fs::path(FORMATS) / name).value_or(""));
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

void expect_listing(const std::string& name, const Lines& lines) {
  if (lines == stored_listing(name)) return;
  const fs::path today = fs::path(testing::TempDir()) / name;
  os::replace_file(today, fmt::format("{}\n", fmt::join(lines, "\n")));
  ADD_FAILURE() << "tests/formats/" << name << " differs from " << today.string()
                << ". The listing of a released version never changes: start a new version, with a new listing.";
}

TEST(Format, TheSchemaIsThatOfItsVersion) {
  expect_listing(fmt::format("version-{}.schema", schema::kFormatVersion), schema_listing(schema::kFormatVersion));
}

TEST(Format, TheStreamIsThatOfItsProtocol) {
  expect_listing(fmt::format("protocol-{}.rows", protocol::kProtocolVersion), stream_listing());
}

TEST(Format, AnOlderVersionKeepsItsColumnsAndLaterOnesSaySince) {
  const auto table_of = [](const std::string& line) { return line.substr(0, line.find(' ')); };
  const auto is_kept = [](const std::string& now, const std::string& then) {
    return now == then || (then.find(" = ") != std::string::npos && now.starts_with(then + ","));
  };
  for (std::int64_t version = 1; version < schema::kFormatVersion; ++version) {
    const Lines then = stored_listing(fmt::format("version-{}.schema", version));
    ASSERT_FALSE(then.empty());
    std::set<std::string> tables;
    for (const std::string& line : then) tables.insert(table_of(line));
    Lines now = schema_listing(version);
    std::erase_if(now, [&](const std::string& line) { return !tables.contains(table_of(line)); });
    const auto [ours, theirs] = std::ranges::mismatch(now, then, is_kept);
    EXPECT_EQ(ours == now.end() ? "" : *ours, theirs == then.end() ? "" : *theirs) << "version " << version;
  }
}

struct OldRow {
  static constexpr const char* kTable = "rows";
  std::int64_t pid = 0;
  std::string name;
  void columns(auto column) {
    column("pid", pid);
    column("name", name);
  }
};

struct NewRow : OldRow {
  std::optional<std::int64_t> numa_node;
  void columns(auto column) {
    column("pid", pid);
    column("numa_node", numa_node, Since{2});
    column("name", name);
  }
};

TEST(Format, AColumnYoungerThanTheFileIsUnknownAndAnyOtherThatIsMissingIsDamage) {
  const hdf5::Handle file = hdf5::open_image(hdf5::make_image([](hid_t image) {
    hdf5::TableWriter<OldRow> table(image);
    table.add({7, "solver"});
    table.finish();
  }));
  std::vector<NewRow> rows;
  const auto keep = [&](const NewRow& row) { rows.push_back(row); };
  hdf5::read_table<NewRow>({file, 1}, keep);
  ASSERT_EQ(rows.size(), 1U);
  EXPECT_EQ(std::tuple(rows[0].pid, rows[0].name, rows[0].numa_node), std::tuple(7, "solver", std::nullopt));
  EXPECT_THROW(hdf5::read_table<NewRow>({file, 2}, keep), hdf5::Error);
}

}  // namespace
}  // namespace memtrace
