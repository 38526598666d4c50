// Writes and reads a flat table in blocks of rows. A row type names its table and lists its columns once,
// in `columns`; the HDF5 type, the units, the packing and the unpacking all come from that list.
#pragma once

#include <cstring>
#include <deque>
#include <functional>

#include "aggregator/store/cells.h"

namespace memtrace::aggregator::hdf5 {

class RowLayout {
 public:
  // The columns that a file of this version has.
  template <typename Row>
  static RowLayout of(std::int64_t version = INT64_MAX) {
    RowLayout layout;
    Row row{};
    row.columns([&]<typename Value>(const char* name, Value&, auto... traits) {
      if (trait_among(Since(), traits...).version > version) return;
      layout.add(name, trait_among(Cell<Value>::kUnit, traits...).name, Cell<Value>::type());
    });
    return layout;
  }

  [[nodiscard]] Handle type() const;
  [[nodiscard]] std::size_t row_bytes() const { return row_bytes_; }
  [[nodiscard]] bool has_text() const { return has_text_; }
  [[nodiscard]] const std::vector<const char*>& names() const { return names_; }
  [[nodiscard]] const std::vector<const char*>& units() const { return units_; }

 private:
  void add(const char* name, const char* unit, Handle type);

  std::vector<const char*> names_;
  std::vector<const char*> units_;
  std::vector<Handle> types_;
  std::size_t row_bytes_ = 0;
  bool has_text_ = false;
};

class BlockWriter {
 public:
  BlockWriter(hid_t file, const char* name, RowLayout layout);

  char* next_row();
  const char* keep(const std::string& text) { return texts_.emplace_back(text).c_str(); }
  void flush();
  [[nodiscard]] std::uint32_t rows() const { return written_ + buffered_; }

 private:
  void create_dataset();

  hid_t file_;
  const char* name_;
  RowLayout layout_;
  Handle type_;
  Handle dataset_;
  std::vector<char> block_;
  std::deque<std::string> texts_;
  hsize_t buffered_ = 0;
  hsize_t written_ = 0;
};

// The table is whole only after `finish`.
template <typename Row>
class TableWriter {
 public:
  explicit TableWriter(hid_t file) : writer_(file, Row::kTable, RowLayout::of<Row>()) {}

  // Returns the row's index, which is its id.
  std::uint32_t add(Row row) {
    char* cell = writer_.next_row();
    row.columns([&]<typename Value>(const char*, Value& value, auto...) {
      typename Cell<Value>::Stored stored{};
      if constexpr (std::is_same_v<Value, std::string>) {
        stored = writer_.keep(value);
      } else {
        stored = Cell<Value>::store(value);
      }
      std::memcpy(cell, &stored, sizeof stored);
      cell += sizeof stored;
    });
    return writer_.rows() - 1;
  }

  void finish() { writer_.flush(); }

 private:
  BlockWriter writer_;
};

void read_rows(const Source& source, const char* name, RowLayout (*layout_of)(std::int64_t),
               const std::function<void(const char*)>& visit);

// A column that is younger than the file stays unknown. Any other that is missing is damage, and throws Error.
template <typename Row, typename Visit>
void read_table(const Source& source, Visit visit) {
  read_rows(source, Row::kTable, RowLayout::of<Row>, [&](const char* cell) {
    Row row{};
    row.columns([&]<typename Value>(const char*, Value& value, auto... traits) {
      if (trait_among(Since(), traits...).version > source.version) return;
      typename Cell<Value>::Stored stored{};
      std::memcpy(&stored, cell, sizeof stored);
      cell += sizeof stored;
      value = Cell<Value>::load(stored);
    });
    visit(row);
  });
}

}  // namespace memtrace::aggregator::hdf5
