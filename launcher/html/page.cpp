#include "launcher/html/page.h"

#include <fmt/core.h>

#include "launcher/html/page_data.h"
#include "launcher/output/gzip.h"
#include "launcher/output/terminal.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {
namespace {

constexpr std::string_view kDataSlot = "{{data}}";
constexpr std::size_t kLargestPage = 9'500'000;
constexpr std::size_t kCoarsest = 64;

std::string base64(std::string_view bytes) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (; !bytes.empty(); bytes.remove_prefix(std::min<std::size_t>(3, bytes.size()))) {
    unsigned group = 0;
    for (std::size_t i = 0; i < 3; ++i)
      group = group << 8 | (i < bytes.size() ? static_cast<unsigned char>(bytes[i]) : 0);
    for (std::size_t i = 0; i < 4; ++i) text += i <= bytes.size() ? kDigits[group >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

// As Base64, in which no name from the user's program can mean anything to a browser.
std::string packed(const page::Json& data) {
  std::string bytes;
  Gzip gzip([&](std::string_view piece) { bytes += piece; });
  gzip.write(data.dump(-1, ' ', false, page::Json::error_handler_t::replace));
  gzip.finish();
  return base64(bytes);
}

// `data_at` gives the data with its budgets divided by a coarseness.
void fill_page(const char* name, const std::function<page::Json(std::size_t)>& data_at, Sink& sink) {
  const fs::path path = os::installed("share/memtrace") / name;
  const std::string blank = os::read_file(path).value_or("");
  const std::size_t slot = blank.find(kDataSlot);
  if (slot == std::string::npos)
    throw UserError(fmt::format("{} is missing or damaged", path.string()), "install memtrace again");

  std::string data;
  for (std::size_t coarseness = 1; coarseness <= kCoarsest; coarseness *= 2) {
    const Progress progress("Making the page");
    data = packed(data_at(coarseness));
    if (blank.size() + data.size() <= kLargestPage) break;
  }
  sink.write(blank.substr(0, slot));
  sink.write(data);
  sink.write(blank.substr(slot + kDataSlot.size()));
}

}  // namespace

void write_page(const Report& report, const std::string& file, Sink& sink) {
  fill_page(
      "report.html", [&](std::size_t coarseness) { return page::data_of(report, file, coarseness); }, sink);
}

void write_jobs_page(const analysis::ManyJobs& many, Sink& sink) {
  fill_page(
      "jobs.html", [&](std::size_t coarseness) { return page::data_of(many, coarseness); }, sink);
}

}  // namespace memtrace::cli
