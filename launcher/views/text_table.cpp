#include "launcher/views/text_table.h"

#include <algorithm>

namespace memtrace::cli {
namespace {

std::size_t characters_in(const std::string& text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

void TextTable::extend(std::size_t row, std::string cell) {
  if (row < rows_.size()) rows_[row].push_back(std::move(cell));
}

void TextTable::clear_unused_headings() {
  for (std::size_t column = 0; column < rows_.front().size(); ++column) {
    const auto lacks_it = [column](const auto& row) { return column >= row.size() || row[column].empty(); };
    if (std::all_of(rows_.begin() + 1, rows_.end(), lacks_it)) rows_.front()[column].clear();
  }
}

std::string TextTable::render(std::size_t indent) const {
  std::vector<std::size_t> widths(alignment_.size());
  for (const auto& row : rows_) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], characters_in(row[column]));
    }
  }
  std::string text;
  for (const auto& row : rows_) {
    std::string line(indent, ' ');
    for (std::size_t column = 0; column < row.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string padding(widths[column] - characters_in(row[column]), ' ');
      line += (alignment_[column] == 'r' ? padding + row[column] : row[column] + padding) + "  ";
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
  }
  return text;
}

}  // namespace memtrace::cli
