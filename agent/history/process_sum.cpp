#include "agent/history/process_sum.h"

#include <algorithm>

namespace memtrace::agent {
namespace {

template <typename Value>
void add_value(Value& sum, const Value& more, Sum way) {
  if (way == Sum::least) sum = std::min(sum, more);
  if (way == Sum::most) sum = std::max(sum, more);
  if (way == Sum::if_equal && sum != more) sum = Value();
  if constexpr (requires { sum += more; } && !std::is_same_v<Value, bool>) {
    if (way == Sum::add) sum += more;
  }
}

template <typename Row>
void add_row(Row& sum, Row more) {
  std::vector<const void*> values;
  more.columns([&](const char*, const auto& value, auto...) { values.push_back(&value); });
  auto next = values.begin();
  sum.columns([&]<typename Value, typename... Traits>(const char*, Value& value, Traits... traits) {
    static_assert((std::is_same_v<Traits, Sum> || ...), "this column must say how it is summed");
    add_value(value, *static_cast<const Value*>(*next++), trait_among(Sum(), traits...));
  });
}

template <typename Row>
void join_equal_rows(std::vector<Row>& rows) {
  std::vector<Row> joined;
  std::map<std::string, std::size_t> index;
  for (Row& row : rows) {
    std::string key;
    row.columns([&]<typename Value>(const char*, Value& value, auto... traits) {
      const Sum way = trait_among(Sum(), traits...);
      if (way == Sum::zero) value = Value();
      if (way != Sum::key) return;
      if constexpr (std::is_same_v<Value, std::string>) key += value;
      if constexpr (std::is_enum_v<Value> || std::is_integral_v<Value>)
        key += std::to_string(static_cast<std::int64_t>(value));
      key += '\0';
    });
    const auto [entry, is_new] = index.try_emplace(key, joined.size());
    is_new ? joined.push_back(std::move(row)) : add_row(joined[entry->second], std::move(row));
  }
  rows = std::move(joined);
}

template <typename Row>
void keep_greatest_rows(std::vector<Row>& rows) {
  std::multimap<double, Row> ranked;
  for (Row& row : rows) {
    row.columns([&]<typename Value>(const char*, const Value& value, auto... traits) {
      if constexpr (std::is_convertible_v<Value, double>) {
        if (trait_among(Sum(), traits...) == Sum::rank) ranked.emplace(static_cast<double>(value), row);
      }
    });
    if (ranked.size() > Row::kSumming.limit) ranked.erase(ranked.begin());
  }
  rows.clear();
  for (auto& [rank, row] : ranked) rows.push_back(std::move(row));
}

template <typename Row>
void add_table(std::vector<Row>& rows, const std::vector<Row>& more, bool more_is_larger) {
  constexpr Summing::Way kWay = Row::kSumming.way;
  if constexpr (kWay == Summing::by_columns || kWay == Summing::greatest)
    rows.insert(rows.end(), more.begin(), more.end());
  if constexpr (kWay == Summing::by_columns) join_equal_rows(rows);
  if constexpr (kWay == Summing::greatest) keep_greatest_rows(rows);
  if ((kWay == Summing::of_largest && more_is_larger) || (kWay == Summing::of_latest && !more.empty())) rows = more;
  if (kWay == Summing::dropped) rows.clear();
}

}  // namespace

void add_process(ProcessFacts& facts, ProcessTables& tables, const ProcessFacts& more_facts,
                 const ProcessTables& more_tables) {
  const bool more_is_larger = more_facts.peak_rss > facts.peak_rss;
  ProcessTables::tables([&](auto member) { add_table(tables.*member, more_tables.*member, more_is_larger); });
  add_row(facts, more_facts);
}

}  // namespace memtrace::agent
