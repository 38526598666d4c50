// One table of comma-separated values, which a spreadsheet can open without running any of it.
#pragma once

#include <concepts>

#include "launcher/export/exports.h"

namespace memtrace::cli {

// An unknown is an empty cell.
struct CsvCell {
  CsvCell() = default;
  CsvCell(std::string_view given);
  CsvCell(const std::string& given) : CsvCell(std::string_view(given)) {}
  CsvCell(const char* given) : CsvCell(std::string_view(given)) {}
  CsvCell(double number);
  CsvCell(Moment time_s) : CsvCell(static_cast<double>(time_s)) {}
  CsvCell(ProcessId id) : CsvCell(index_of(id)) {}
  CsvCell(Duration seconds) : CsvCell(static_cast<double>(seconds)) {}
  CsvCell(std::integral auto number) : text(std::to_string(number)) {}
  template <typename Value>
  CsvCell(const std::optional<Value>& value) : CsvCell(value ? CsvCell(*value) : CsvCell()) {}

  std::string text;
};

class CsvTable {
 public:
  CsvTable(Sink& sink, std::string_view heading);

  void row(std::initializer_list<CsvCell> cells) { row(std::span(cells)); }
  void row(std::span<const CsvCell> cells);

 private:
  Sink& sink_;
};

}  // namespace memtrace::cli
