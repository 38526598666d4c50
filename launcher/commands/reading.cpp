#include "launcher/commands/reading.h"

#include <fmt/format.h>
#include <unistd.h>

#include "aggregator/rescue/rescued.h"
#include "aggregator/store/job_file.h"
#include "launcher/commands/typed_files.h"
#include "launcher/output/sink.h"
#include "launcher/output/terminal.h"
#include "share/lib/os/log.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {

std::vector<int> ranks_in(const Words& lists) {
  return lists.empty() ? std::vector<int>() : text::parse_rank_list(fmt::format("{}", fmt::join(lists, ",")));
}

std::optional<Bytes> size_option(const char* flag, const std::string& value) try {
  if (value.empty()) return std::nullopt;
  return std::string_view(flag).ends_with("limit") ? text::parse_memory_limit(value) : text::parse_size(value);
} catch (const UserError& error) {
  throw UserError(fmt::format("{}: {}", flag, error.what()), error.remedy());
}

ReportOptions options_from(const ReadArguments& arguments) {
  return {ranks_in(arguments.ranks),
          site_rules_from(arguments),
          {},
          size_option("--mem-limit", arguments.memory_limit),
          arguments.all};
}

std::string output_named(const char* flag, const std::string& value) {
  if (text::trimmed(value).empty()) throw UserError(fmt::format("{}: the name is empty", flag), "name the output");
  return std::string(text::trimmed(value));
}

std::unique_ptr<Report> read_report(const std::string& file, ReportOptions options, aggregator::Care care) {
  Job job = aggregator::read_job(file);
  std::error_code ignored;
  const fs::path path = fs::canonical(file, ignored);
  const bool has_gained = aggregator::Rescued(path, job.facts.key).add_to(job);
  options.aftermath.collection = aggregator::collection_of(path, job, care);
  if (has_gained || options.aftermath.collection == Collection::dead) aggregator::name_leftovers(job);
  return std::make_unique<Report>(std::move(job), options);
}

std::unique_ptr<Report> load_report(const std::string& file, ReportOptions options, aggregator::Care care) {
  const Progress progress("Reading " + text::printable(file, 60));
  return read_report(file, std::move(options), care);
}

void print(const std::string& text) {
  write_file("-", [&](Sink& sink) { sink.write(os::wants_colour(STDOUT_FILENO) ? with_colour(text) : text); });
}

bool print_stacks(const std::vector<wire::Answer>& answers, const ReadArguments& arguments, const Report* report) {
  std::vector<analysis::ThreadAt> threads;
  std::map<std::string, std::vector<int>> problems;
  for (const wire::Answer& answer : answers) {
    if (!answer.problem().empty() || answer.threads().empty())
      problems[answer.problem().empty() ? "it has ended" : answer.problem()].push_back(answer.rank());
    for (const wire::ThreadStack& stack : answer.threads()) {
      analysis::ThreadAt& thread =
          threads.emplace_back(analysis::ThreadAt{answer.rank(), &stack == &answer.threads(0), {}});
      for (const auto& frame : stack.frames()) {
        thread.frames.push_back(
            {frame.symbol().function(), frame.symbol().file(), frame.symbol().line(), frame.module(), frame.offset()});
      }
    }
  }
  for (auto& [problem, ranks] : problems) {
    std::ranges::sort(ranks);
    os::log_warning(
        fmt::format("cannot read the stacks of {}: {}", text::ranks_phrase(ranks), text::printable(problem)));
  }
  if (threads.empty()) return false;
  const std::vector<analysis::ThreadGroup> groups =
      analysis::merge_threads(std::move(threads), site_rules_from(arguments));
  const std::string faults = report == nullptr ? "" : device_fault_lines(*report, SIZE_MAX, 4);
  print(arguments.json ? stacks_json(groups, report) : stacks_text(groups, arguments.all) + faults);
  return true;
}

}  // namespace memtrace::cli
