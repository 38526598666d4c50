#include "launcher/output/gzip.h"

#include <array>
#include <new>

namespace memtrace::cli {

Gzip::Gzip(std::function<void(std::string_view)> take) : take_(std::move(take)) {
  constexpr int kLevel = 4;  // higher ones take twice the time, to save a few percent
  constexpr int kWithGzipHeader = 16;
  if (deflateInit2(&stream_, kLevel, Z_DEFLATED, MAX_WBITS + kWithGzipHeader, 8, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
}

void Gzip::compress(std::string_view bytes, int flush) {
  stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream_.avail_in = bytes.size();
  std::array<char, 16 << 10> piece;
  do {
    stream_.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream_.avail_out = piece.size();
    deflate(&stream_, flush);
    take_({piece.data(), piece.size() - stream_.avail_out});
  } while (stream_.avail_out == 0);
}

}  // namespace memtrace::cli
