#include "launcher/commands/typed_files.h"

#include <fmt/core.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "share/lib/os/files.h"
#include "share/lib/os/process.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {
namespace {

constexpr std::size_t kMaxTypedBytes = 16 << 20;
constexpr const char* kRulesName = "memtrace.rules";

Words rules_files(const Words& given) {
  if (!given.empty()) return given;
  Words files;
  std::istringstream names(os::environment_value("MEMTRACE_RULES").value_or(""));
  for (std::string name; std::getline(names, name, ':');) {
    if (!text::trimmed(name).empty()) files.push_back(name);
  }
  std::error_code ignored;
  for (fs::path folder = fs::current_path(ignored); files.empty(); folder = folder.parent_path()) {
    if (fs::is_regular_file(folder / kRulesName, ignored)) files.push_back(folder / kRulesName);
    if (!folder.has_relative_path()) break;
  }
  return files;
}

}  // namespace

// As a stream, since it may be a pipe.
std::string read_typed_file(const std::string& file) {
  std::ifstream stream(file, std::ios::binary);
  std::string text;
  for (std::array<char, 4096> piece; stream && text.size() <= kMaxTypedBytes;)
    text.append(piece.data(), stream.read(piece.data(), piece.size()).gcount());
  if (!stream.is_open() || stream.bad() || text.size() > kMaxTypedBytes) {
    throw UserError(
        fmt::format("cannot read {}: {}", text::printable(file), std::strerror(text.empty() ? errno : EFBIG)),
        "name a text file of at most 16 MiB");
  }
  return text;
}

analysis::SiteRules site_rules_from(const ReadArguments& arguments) {
  using analysis::FrameRule;
  analysis::SiteRules rules{.skipped = arguments.skip_frames};
  for (const std::string& given : rules_files(arguments.rules_files)) {
    const std::string file(text::trimmed(given));
    std::ranges::move(analysis::parse_frame_rules(file, read_typed_file(file)), std::back_inserter(rules.lines));
  }
  for (const std::string& name : arguments.user_modules)
    rules.lines.push_back({FrameRule::Subject::module, name, FrameRule::Action::user});
  return rules;
}

void check_rules(const wire::Settings& settings) {
  for (const std::string& file : settings.rules()) analysis::parse_frame_rules(file, read_typed_file(file));
}

}  // namespace memtrace::cli
