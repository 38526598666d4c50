#include "aggregator/serve/summary_process.h"

#include <fmt/core.h>

#include "share/lib/job/launch.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/log.h"
#include "share/lib/protocol/limits.h"
#include "share/lib/text/printable.h"

namespace memtrace::aggregator {
namespace {

constexpr std::size_t kLongestSummary = 64 << 10;
// In units of silence_timeout_s. An agent waits for six.
constexpr double kLongestWork = 4;

}  // namespace

SummaryProcess::SummaryProcess(const wire::Launch& launch, const fs::path& file)
    : file_(file), give_up_s_(os::now_s() + kLongestWork * protocol::silence_timeout_s(launch.job().size())) {
  std::vector<std::string> words{std::string(job::kForSummary), file, launch.job().directory()};
  words.insert(words.end(), launch.settings().rules().begin(), launch.settings().rules().end());
  try {
    output_ = os::Descriptor::holding("");
    child_.emplace(os::Command{os::installed("libexec/memtrace/memtrace"), words, {-1, -1, output_.get(), -1, -1}});
  } catch (const std::system_error& error) {
    os::log_debug(error.what());
  }
}

std::optional<std::string> SummaryProcess::text() {
  if (child_ && !child_->has_ended() && os::now_s() < give_up_s_) return std::nullopt;
  const std::string printed = output_.read_all(kLongestSummary).value_or("");
  if (!printed.empty()) return printed;
  return fmt::format("memtrace: wrote {}. Next: memtrace report {}\n", text::printable(file_.string()),
                     text::shell_word(file_.string()));
}

}  // namespace memtrace::aggregator
