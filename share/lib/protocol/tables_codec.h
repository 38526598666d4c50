// Sends the rows of a rank's or a process's tables that have changed, and applies them.
#pragma once

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "share/lib/profile/tables.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::protocol {

using RowsList = google::protobuf::RepeatedPtrField<wire::Rows>;

template <typename Value>
constexpr bool kIsReal =
    std::is_same_v<Value, double> || std::is_same_v<Value, Moment> || std::is_same_v<Value, Duration>;

// An unknown goes as -1, or as NaN.
template <typename Row>
void encode_row(Row row, TreeExport& frames, wire::Rows& message) {
  translate(row, frames, 0);
  row.columns([&]<typename Value>(const char*, const Value& value, auto...) {
    if constexpr (std::is_same_v<Value, std::string>) {
      message.add_texts(value);
    } else if constexpr (kIsReal<Value>) {
      message.add_reals(value);
    } else if constexpr (std::is_same_v<Value, std::optional<Moment>>) {
      message.add_reals(value.value_or(NAN));
    } else if constexpr (std::is_same_v<Value, std::optional<std::int64_t>>) {
      message.add_integers(value.value_or(-1));
    } else {
      message.add_integers(static_cast<std::int64_t>(value));
    }
  });
}

// `sent` is what the receiver has.
template <typename Tables>
void encode_tables(const Tables& tables, const Tables& sent, TreeExport& frames, RowsList& list) {
  std::uint32_t table = 0;
  Tables::tables([&](auto member) {
    const auto& rows = tables.*member;
    ++table;
    if (rows == sent.*member) return;
    auto row = std::ranges::mismatch(rows, sent.*member).in1;
    wire::Rows& message = *list.Add();
    message.set_table(table);
    message.set_first(row - rows.begin());
    message.set_count(rows.end() - row);
    for (; row != rows.end(); ++row) encode_row(*row, frames, message);
  });
}

// Throws std::out_of_range when it runs out, or at a bad value.
class RowReader {
 public:
  RowReader(const wire::Rows& message, const TreeImport& import, double shift_s)
      : message_(message), import_(import), shift_s_(shift_s) {}

  template <typename Row>
  Row next() {
    Row row;
    row.columns([this](const char*, auto& value, auto...) { this->read(value); });
    translate(row, import_, shift_s_);
    return row;
  }

 private:
  template <typename Value>
  void read(Value& value) {
    if constexpr (std::is_same_v<Value, std::string>) {
      value = take(message_.texts(), texts_);
    } else if constexpr (kIsReal<Value>) {
      value = take(message_.reals(), reals_);
    } else if constexpr (std::is_same_v<Value, std::optional<Moment>>) {
      const double time_s = take(message_.reals(), reals_);
      value = std::isnan(time_s) ? std::nullopt : Value(time_s);
    } else if constexpr (std::is_same_v<Value, std::optional<std::int64_t>>) {
      const std::int64_t number = take(message_.integers(), integers_);
      value = number < 0 ? std::nullopt : std::optional(number);
    } else if constexpr (Named<Value>) {
      value = enum_from<Value>(take(message_.integers(), integers_));
    } else {
      value = static_cast<Value>(take(message_.integers(), integers_));
    }
  }

  template <typename List>
  static typename List::value_type take(const List& list, int& next) {
    if (next == list.size()) throw std::out_of_range("a short row");
    return list.Get(next++);
  }

  const wire::Rows& message_;
  const TreeImport& import_;
  double shift_s_;
  int integers_ = 0;
  int reals_ = 0;
  int texts_ = 0;
};

template <typename Tables>
void apply_tables(const RowsList& list, const TreeImport& import, double shift_s, Tables& tables) {
  for (const wire::Rows& message : list) {
    std::uint32_t table = 0;
    Tables::tables([&]<typename Row>(std::vector<Row> Tables::*member) {
      if (++table != message.table()) return;
      std::vector<Row>& rows = tables.*member;
      if (message.first() > rows.size()) throw std::out_of_range("a gap in a table");
      rows.resize(message.first());
      RowReader reader(message, import, shift_s);
      for (std::uint32_t i = 0; i < message.count(); ++i) rows.push_back(reader.next<Row>());
    });
  }
}

}  // namespace memtrace::protocol
