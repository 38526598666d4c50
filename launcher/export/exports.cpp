#include "launcher/export/exports.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "launcher/output/terminal.h"
#include "launcher/views/phrases.h"
#include "share/lib/text/printable.h"

namespace memtrace::cli {
namespace {

std::string as_json(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

std::span<const Format> export_formats() {
  // A new format is one more row.
  static const std::array<Format, 7> kFormats{{
      {"csv", nullptr, csv_tables, std::nullopt, false},
      {"perfetto", write_perfetto, nullptr, std::nullopt, false},
      {"pprof", write_pprof, nullptr, analysis::Kinds::of_host(), true},
      {"folded", write_folded, nullptr, analysis::Kinds::of_host(), true},
      {"massif", write_massif, nullptr, analysis::Kinds{MemoryKind::heap}, false},
      {"msprof", nullptr, msprof_files, std::nullopt, false},
      {"torch-snapshot", write_torch_snapshot, nullptr, std::nullopt, true},
  }};
  return kFormats;
}

bool Export::takes(FrameId stack, MemoryKind kind) const {
  if (kind != MemoryKind::pinned || !kinds.has(MemoryKind::heap)) return kinds.has(kind);
  const auto site = report.sites.id_of(stack, kind);
  return kinds.has(kind) && !(site && report.sites[*site].is_inside_other);
}

void Export::each_rank(const std::string& doing, const std::function<void(int, const Rank&)>& visit) const {
  std::optional<Progress> progress;
  if (has_progress) progress.emplace(doing);
  std::size_t done = 0;
  for (const auto& [number, rank] : report.job.ranks) {
    visit(number, rank);
    if (progress) progress->reach(++done, report.job.ranks.size());
  }
}

std::string plain_text(std::string_view text) {
  std::string plain = text::printable(text, SIZE_MAX);
  if (std::ranges::all_of(plain, [](unsigned char byte) { return byte < 0x80; })) return plain;
  return nlohmann::json::parse(as_json(plain));
}

std::string json_string(std::string_view text) { return as_json(text::printable(text, SIZE_MAX)); }

std::string line_label(const analysis::NamedFrame& frame) {
  const std::string function = plain_text(frame.label());
  if (frame.line != 0)
    return fmt::format("{} ({}:{})", function, plain_text(analysis::file_name(frame.file)), frame.line);
  return frame.function.empty() || frame.module().empty()
             ? function
             : fmt::format("{} ({})", function, plain_text(frame.module()));
}

std::string command_text(const Job& job) { return plain_text(command_phrase(job.facts.command)); }

std::map<FrameId, Bytes> sum_by_stack(const Export& from, Bytes Usage::*figure) {
  std::map<FrameId, Bytes> sums;
  from.each_rank("Summing stacks", [&](int, const Rank& rank) {
    for (const auto& [id, process] : rank.shown().processes) {
      for (const Usage& usage : process.usage) {
        if (from.takes(usage.stack, usage.kind) && usage.*figure > 0) sums[usage.stack] += usage.*figure;
      }
    }
  });
  return sums;
}

}  // namespace memtrace::cli
