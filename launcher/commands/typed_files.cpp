#include "launcher/commands/typed_files.h"

#include <sstream>

#include "share/lib/os/files.h"
#include "share/lib/os/process.h"
#include "share/lib/text/printable.h"

namespace memtrace::cli {
namespace {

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

}  // namespace memtrace::cli
