#include "launcher/commands/reading.h"

#include <fmt/format.h>
#include <unistd.h>

#include "agent/os/descriptor.h"
#include "agent/os/log.h"
#include "agent/text/printable.h"
#include "agent/text/rank_list.h"
#include "agent/text/units.h"
#include "agent/text/user_error.h"

namespace memtrace {

std::vector<int> ranks_in(const Words& lists) {
  return lists.empty() ? std::vector<int>() : parse_rank_list(fmt::format("{}", fmt::join(lists, ",")));
}

std::optional<Bytes> size_option(const char* flag, const std::string& value) try {
  if (value.empty()) return std::nullopt;
  return std::string_view(flag).ends_with("limit") ? parse_memory_limit(value) : parse_size(value);
} catch (const UserError& error) {
  throw UserError(fmt::format("{}: {}", flag, error.what()), error.remedy());
}

ReportOptions options_from(const ReadArguments& arguments) {
  return {ranks_in(arguments.ranks),
          {arguments.skip_frames, arguments.user_modules},
          {},
          size_option("--mem-limit", arguments.memory_limit),
          arguments.all};
}

void print(const std::string& text) {
  checked(Descriptor(dup(STDOUT_FILENO)).write_all(text) ? 0 : -1, "cannot write the report");
}

bool print_stacks(const std::vector<wire::Answer>& answers, const ReadArguments& arguments) {
  std::vector<ThreadAt> threads;
  std::map<std::string, std::vector<int>> problems;
  for (const wire::Answer& answer : answers) {
    if (!answer.problem().empty() || answer.threads().empty())
      problems[answer.problem().empty() ? "it has ended" : answer.problem()].push_back(answer.rank());
    for (const wire::ThreadStack& stack : answer.threads()) {
      ThreadAt& thread = threads.emplace_back(ThreadAt{answer.rank(), &stack == &answer.threads(0), {}});
      for (const auto& frame : stack.frames()) {
        thread.frames.push_back(
            {frame.symbol().function(), frame.symbol().file(), frame.symbol().line(), frame.module(), frame.offset()});
      }
    }
  }
  for (auto& [problem, ranks] : problems) {
    std::ranges::sort(ranks);
    log_warning(fmt::format("cannot read the stacks of {}: {}", ranks_phrase(ranks), printable(problem)));
  }
  if (threads.empty()) return false;
  const std::vector<ThreadGroup> groups =
      merge_threads(std::move(threads), {arguments.skip_frames, arguments.user_modules});
  print(arguments.json ? stacks_json(groups) : stacks_text(groups, arguments.all));
  return true;
}

}  // namespace memtrace
