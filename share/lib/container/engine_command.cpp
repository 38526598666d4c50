#include "share/lib/container/engine_command.h"

#include <algorithm>
#include <span>

#include "runtime/layout/words.h"

namespace memtrace::container {
namespace {

constexpr layout::Words kRunningVerbs = "exec run shell test";
constexpr layout::Words kBindOptions = "-B --bind --mount";
// The value of any other option is no file, so it cannot be taken for the image.
constexpr layout::Words kOptionsWithPath =
    "-B --bind --mount -o --overlay -H --home -W --workdir -S --scratch --cwd --pwd --env-file --apply-cgroups "
    "--authfile --pem-path --netns-path --app --hostname --no-mount --fusemount --env";

struct Switch {
  char letter;
  const char* option;
  const char* variable;
  bool EngineCommand::*means;
};
constexpr std::array kSwitches{Switch{'e', "--cleanenv", "CLEANENV", &EngineCommand::drops_variables},
                               Switch{'C', "--containall", "CONTAINALL", &EngineCommand::drops_variables},
                               Switch{'\0', "--compat", "COMPAT", &EngineCommand::drops_variables},
                               Switch{'w', "--writable", "WRITABLE", &EngineCommand::writes_to_image}};

std::string option_in(const os::Environment& variables, const char* name) {
  for (const std::string prefix : {"APPTAINER_", "SINGULARITY_"}) {
    if (const auto found = variables.find(prefix + name); found != variables.end()) return found->second;
  }
  return "";
}

// Short ones may be run together, as in -eC.
bool has_letter(std::string_view word, char letter) {
  return word.starts_with('-') && word.substr(0, word.find_first_not_of("ceCfinpuw", 1)).find(letter) != word.npos;
}

void read_options(std::span<const std::string> options, const os::Environment& variables, EngineCommand& command) {
  for (const Switch& each : kSwitches) {
    const auto is_it = [&](const std::string& word) { return word == each.option || has_letter(word, each.letter); };
    if (std::ranges::any_of(options, is_it) ||
        layout::Words("1 true True TRUE").contains(option_in(variables, each.variable)))
      command.*each.means = true;
  }
  std::vector<std::string>& binds = command.image.binds;
  for (const char* name : {"BIND", "BINDPATH"}) {
    if (const std::string value = option_in(variables, name); !value.empty()) binds.push_back("--bind=" + value);
  }
  for (std::size_t index = 0; index < options.size(); ++index) {
    if (kBindOptions.has_start_of(options[index]) || (index > 0 && kBindOptions.contains(options[index - 1])))
      binds.push_back(options[index]);
  }
}

}  // namespace

std::optional<EngineCommand> read_engine_command(const std::vector<std::string>& words,
                                                 const os::Environment& variables) {
  std::size_t verb = 1;
  while (verb < words.size() && words[verb].starts_with('-'))
    verb += layout::Words("-c --config").contains(words[verb]) ? 2 : 1;
  if (verb >= words.size() || !kRunningVerbs.contains(words[verb])) return std::nullopt;

  for (std::size_t index = verb + 1; index < words.size(); ++index) {
    const std::string& word = words[index];
    if (word.starts_with('-') || kOptionsWithPath.contains(words[index - 1])) continue;
    std::error_code ignored;
    const bool is_uri = word.find("://") != std::string::npos || word.starts_with("docker-") || word.starts_with("oci");
    const bool is_file = fs::is_regular_file(word, ignored) || is_image(word);
    if (!is_uri && !is_file) continue;
    EngineCommand command{verb + 1, {is_file ? fs::absolute(word) : fs::path(word)}};
    command.image.directory = fs::current_path(ignored);
    read_options(std::span(words).subspan(verb + 1, index - verb - 1), variables, command);
    return command;
  }
  return std::nullopt;
}

}  // namespace memtrace::container
