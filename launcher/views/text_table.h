// Lines up cells in columns.
#pragma once

#include <string>
#include <vector>

namespace memtrace::cli {

class TextTable {
 public:
  // One letter for each column: 'l' or 'r'.
  explicit TextTable(std::string alignment) : alignment_(std::move(alignment)) {}

  void add(std::vector<std::string> row) { rows_.push_back(std::move(row)); }

  // Adds a cell to one of the rows so far.
  void extend(std::size_t row, std::string cell);
  [[nodiscard]] std::size_t rows() const { return rows_.size(); }

  [[nodiscard]] const std::vector<std::vector<std::string>>& cells() const { return rows_; }
  [[nodiscard]] const std::string& alignment() const { return alignment_; }

  // Empties the heading of each column that has nothing else.
  void clear_unused_headings();

  // Leaves out a column whose cells are all empty.
  [[nodiscard]] std::string render(std::size_t indent) const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace memtrace::cli
