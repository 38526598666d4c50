// Compresses a stream, piece by piece.
#pragma once

#include <zlib.h>

#include <functional>
#include <string_view>

namespace memtrace::cli {

class Gzip {
 public:
  explicit Gzip(std::function<void(std::string_view)> take);
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() { deflateEnd(&stream_); }

  void write(std::string_view bytes) { compress(bytes, Z_NO_FLUSH); }
  void finish() { compress("", Z_FINISH); }

 private:
  void compress(std::string_view bytes, int flush);

  std::function<void(std::string_view)> take_;
  z_stream stream_{};
};

}  // namespace memtrace::cli
