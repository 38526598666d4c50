#include "launcher/export/csv_table.h"

#include <fmt/core.h>

namespace memtrace::cli {

CsvCell::CsvCell(std::string_view given) {
  // Where the decimal mark is a comma, a spreadsheet splits at semicolons, so a cell may begin after one too.
  bool may_begin_cell = true;
  for (const char character : plain_text(given)) {
    if (may_begin_cell && std::string_view("=+-@").find(character) != std::string_view::npos) text += '\'';
    may_begin_cell = character == ';' || (may_begin_cell && (character == ' ' || character == '"'));
    text.append(character == '"' ? 2 : 1, character);
  }
  if (text.find_first_of(",;\"") != std::string::npos) text = '"' + text + '"';
}

CsvCell::CsvCell(double number) : text(fmt::format("{:.9f}", number)) {
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
}

CsvTable::CsvTable(Sink& sink, std::string_view heading) : sink_(sink) {
  sink_.write(heading);
  sink_.write("\n");
}

void CsvTable::row(std::span<const CsvCell> cells) {
  for (const CsvCell& cell : cells) {
    sink_.write(cell.text);
    sink_.write(&cell == &cells.back() ? "\n" : ",");
  }
}

}  // namespace memtrace::cli
