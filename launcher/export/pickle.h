// Writes Python's pickle format, protocol 2: only integers, texts, lists and dicts, which PyTorch's viewer reads too.
#pragma once

#include <cstdint>

#include "launcher/output/sink.h"

namespace memtrace::cli {

class Pickle {
 public:
  explicit Pickle(Sink& sink) : sink_(sink) { sink_.write("\x80\x02"); }
  void finish() { sink_.write("."); }

  void put(std::int64_t number) {
    sink_.write("\x8a\x08");
    put_bytes(static_cast<std::uint64_t>(number), 8);
  }

  // It must be valid UTF-8.
  void put(std::string_view text) {
    sink_.write("X");
    put_bytes(text.size(), 4);
    sink_.write(text);
  }

  // Inside a dict.
  void put(std::string_view key, const auto& value) {
    put(key);
    put(value);
  }

  // `fill` puts the items, or each key and then its value.
  void put_list(const auto& fill) { enclose("](", fill, "e"); }
  void put_dict(const auto& fill) { enclose("}(", fill, "u"); }

  // Has `write` put a value the first time that its number comes, and refers to that afterwards.
  void put_once(std::uint32_t number, const auto& write) {
    written_.resize(std::max<std::size_t>(written_.size(), number + std::size_t{1}));
    if (!written_[number]) write();
    sink_.write(written_[number] ? "j" : "r");
    put_bytes(number, 4);
    written_[number] = true;
  }

 private:
  void put_bytes(std::uint64_t number, int count) {
    std::string bytes;
    for (; count > 0; --count, number >>= 8) bytes += static_cast<char>(number);
    sink_.write(bytes);
  }

  void enclose(std::string_view start, const auto& fill, std::string_view end) {
    sink_.write(start);
    fill();
    sink_.write(end);
  }

  Sink& sink_;
  std::vector<bool> written_;
};

}  // namespace memtrace::cli
