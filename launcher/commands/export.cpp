#include <fmt/format.h>
#include <strings.h>

#include <sstream>

#include "launcher/commands/reading.h"
#include "launcher/commands/suggest.h"
#include "launcher/export/exports.h"
#include "share/lib/os/log.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {
namespace {

// The index of the word, in whatever case it was typed.
std::size_t choice_of(const char* flag, std::string_view typed, const Words& choices) {
  const std::string word(text::trimmed(typed));
  for (std::size_t index = 0; index < choices.size(); ++index) {
    if (strcasecmp(choices[index].c_str(), word.c_str()) == 0) return index;
  }
  const auto nearest = nearest_word(word, choices);
  throw UserError(
      fmt::format("{}: '{}' is unknown", flag, text::printable(word)),
      fmt::format("{}choose from {}", nearest ? fmt::format("write {} if you meant that, or ", *nearest) : "",
                  fmt::join(choices, ", ")));
}

analysis::Kinds kinds_in(const Words& lists) {
  analysis::Kinds kinds;
  std::istringstream words(fmt::format("{},", fmt::join(lists, ",")));
  bool has_bytes = false;
  for (std::string word; std::getline(words, word, ',');) {
    const auto kind =
        static_cast<MemoryKind>(choice_of("--kind", word, {kMemoryKindNames.begin(), kMemoryKindNames.end()}));
    kinds.add(kind);
    has_bytes = has_bytes || !counts_objects(kind);
  }
  if (has_bytes && kinds.has(MemoryKind::mpi_object))
    throw UserError("--kind: MPI objects are counted, and cannot be added to bytes", "export them apart");
  return kinds;
}

}  // namespace

Words export_format_names() {
  Words names;
  for (const Format& format : export_formats()) names.emplace_back(format.name);
  return names;
}

int export_command(const ExportArguments& arguments) {
  const Format& format = export_formats()[choice_of("--format", arguments.format, export_format_names())];
  const auto refuse_unless = [&](bool applies, const std::string& flag) {
    if (!applies) throw UserError(fmt::format("{} does not apply to {}", flag, format.name), "leave it out");
  };
  refuse_unless(arguments.kinds.empty() || format.kinds, "--kind");
  refuse_unless(arguments.moment.empty() || format.takes_moment, "--at");
  const analysis::Kinds kinds =
      arguments.kinds.empty() ? format.kinds.value_or(analysis::Kinds()) : kinds_in(arguments.kinds);
  const bool at_end = !arguments.moment.empty() && choice_of("--at", arguments.moment, {"peak", "end"}) == 1;
  const fs::path output = output_named("--output", arguments.output);

  const auto report = load_report(arguments.files.at(0), options_from(arguments));
  const Export from{*report, kinds, at_end, output != "-"};
  if (format.folder != nullptr) {
    write_folder(output, format.folder(from));
  } else {
    write_file(output, [&](Sink& sink) { format.file(from, sink); });
  }
  // Most formats have no place for these.
  for (const analysis::JobGap& gap : report->leaks.gaps) os::log_warning(text::printable(gap.text()));
  return 0;
}

}  // namespace memtrace::cli
