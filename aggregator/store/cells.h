// How each kind of value is held in a table's cell.
#pragma once

#include <cmath>
#include <span>

#include "aggregator/model/job.h"
#include "aggregator/store/hdf5.h"

namespace memtrace::aggregator::hdf5 {

Handle enumeration_type(std::span<const char* const> names);

template <typename Value>
struct Cell;

template <typename Value, typename Held>
struct NumberCell {
  using Stored = Held;
  static constexpr Unit kUnit{};
  static Stored store(Value value) { return static_cast<Stored>(value); }
  static Value load(Stored stored) { return static_cast<Value>(stored); }
  static Handle type() {
    const hid_t native = std::is_same_v<Held, double>          ? H5T_NATIVE_DOUBLE
                         : std::is_same_v<Held, std::int64_t>  ? H5T_NATIVE_INT64
                         : std::is_same_v<Held, std::uint64_t> ? H5T_NATIVE_UINT64
                         : std::is_same_v<Held, std::int32_t>  ? H5T_NATIVE_INT32
                         : std::is_same_v<Held, std::uint32_t> ? H5T_NATIVE_UINT32
                                                               : H5T_NATIVE_UINT8;
    return {H5Tcopy(native), "number type"};
  }
};

template <typename Value>
requires std::is_arithmetic_v<Value>
struct Cell<Value> : NumberCell<Value, std::conditional_t<std::is_same_v<Value, bool>, std::uint8_t, Value>> {
};

template <Id Value>
struct Cell<Value> : NumberCell<Value, std::uint32_t> {};

template <>
struct Cell<Moment> : NumberCell<Moment, double> {
  static constexpr Unit kUnit{"s"};
};

template <>
struct Cell<Duration> : NumberCell<Duration, double> {
  static constexpr Unit kUnit{"s elapsed"};
};

// An unknown is -1, or NaN.
template <>
struct Cell<std::optional<std::int64_t>> : Cell<std::int64_t> {
  static Stored store(std::optional<std::int64_t> value) { return value.value_or(-1); }
  static std::optional<std::int64_t> load(Stored stored) { return stored < 0 ? std::nullopt : std::optional(stored); }
};

template <>
struct Cell<std::optional<Moment>> : Cell<Moment> {
  static Stored store(std::optional<Moment> value) { return value.value_or(NAN); }
  static std::optional<Moment> load(Stored stored) {
    return std::isnan(stored) ? std::nullopt : std::optional<Moment>(stored);
  }
};

template <>
struct Cell<std::string> {
  using Stored = const char*;
  static constexpr Unit kUnit{};
  static std::string load(Stored stored) { return stored == nullptr ? "" : stored; }
  static Handle type() { return text_type(); }
};

// An enumeration is stored as its word,
template <Named Enum>
struct Cell<Enum> : Cell<std::string> {
  static Stored store(Enum value) { return name_of(value); }
  static Enum load(Stored stored) { return enum_named<Enum>(Cell<std::string>::load(stored)); }
};

// or, in the long tables, as one of HDF5's.
template <Named Enum>
struct EnumerationCell : NumberCell<Enum, std::uint8_t> {
  static Enum load(std::uint8_t stored) { return enum_from<Enum>(stored); }
  static Handle type() { return enumeration_type(names_of(Enum())); }
};

template <>
struct Cell<MemoryKind> : EnumerationCell<MemoryKind> {};
template <>
struct Cell<EndKind> : EnumerationCell<EndKind> {};
template <>
struct Cell<Subject> : EnumerationCell<Subject> {};

}  // namespace memtrace::aggregator::hdf5
