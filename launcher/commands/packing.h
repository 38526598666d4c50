// Passes values between two processes of one executable. A struct lists its members in `fields`.
#pragma once

#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace memtrace::cli {

template <typename Value>
concept PlainValue = std::is_arithmetic_v<Value> || std::is_enum_v<Value>;

template <typename Value>
concept HasFields = requires(Value value) {
  value.fields([](auto&...) {});
};

class Packer {
 public:
  template <typename Value>
  static std::string pack(Value value) {
    Packer packer;
    packer.put(value);
    return std::move(packer.bytes_);
  }

 private:
  void put(PlainValue auto value) { bytes_.append(reinterpret_cast<const char*>(&value), sizeof value); }
  void put(const std::string& text) {
    put(text.size());
    bytes_ += text;
  }
  template <typename Value>
  void put(std::optional<Value>& value) {
    put(value.has_value());
    if (value) put(*value);
  }
  template <typename Value>
  void put(std::vector<Value>& values) {
    put(values.size());
    for (Value& value : values) put(value);
  }
  void put(const std::map<std::string, std::string>& pairs) {
    put(pairs.size());
    for (const auto& [name, value] : pairs) {
      put(name);
      put(value);
    }
  }
  template <typename Value>
  void put(std::shared_ptr<const Value>& value) {
    put(pack(*value));
  }
  template <HasFields Value>
  void put(Value& value) {
    value.fields([this](auto&... members) { (this->put(members), ...); });
  }

  std::string bytes_;
};

// Equal values of the type `Shared` become one, over all that it unpacks.
template <typename Shared>
class Unpacker {
 public:
  // Takes it from the front. Throws std::out_of_range if it is cut short.
  template <typename Value>
  Value next(std::string_view& bytes) {
    Value value{};
    get(bytes, value);
    return value;
  }

 private:
  static std::string_view take(std::string_view& bytes, std::size_t size) {
    return std::exchange(bytes, bytes.substr(size)).substr(0, size);
  }

  void get(std::string_view& bytes, PlainValue auto& value) {
    std::memcpy(&value, take(bytes, sizeof value).data(), sizeof value);
  }
  void get(std::string_view& bytes, std::string& text) { text = take(bytes, next<std::size_t>(bytes)); }
  template <typename Value>
  void get(std::string_view& bytes, std::optional<Value>& value) {
    if (next<bool>(bytes)) get(bytes, value.emplace());
  }
  template <typename Value>
  void get(std::string_view& bytes, std::vector<Value>& values) {
    values.resize(next<std::size_t>(bytes));
    for (Value& value : values) get(bytes, value);
  }
  void get(std::string_view& bytes, std::map<std::string, std::string>& pairs) {
    for (auto count = next<std::size_t>(bytes); count > 0; --count) get(bytes, pairs[next<std::string>(bytes)]);
  }
  void get(std::string_view& bytes, std::shared_ptr<const Shared>& value) {
    const auto [known, is_new] = shared_.try_emplace(next<std::string>(bytes));
    std::string_view packed = known->first;
    if (is_new) known->second = std::make_shared<const Shared>(next<Shared>(packed));
    value = known->second;
  }
  template <HasFields Value>
  void get(std::string_view& bytes, Value& value) {
    value.fields([&, this](auto&... members) { (this->get(bytes, members), ...); });
  }

  std::unordered_map<std::string, std::shared_ptr<const Shared>> shared_;
};

}  // namespace memtrace::cli
