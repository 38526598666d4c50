#include "share/lib/container/image.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <sstream>

#include "runtime/layout/engines.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/log.h"
#include "share/lib/os/root.h"
#include "share/lib/os/search_path.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/user_error.h"

namespace memtrace::container {
namespace {

constexpr std::string_view kNotePrefix = "image-";
constexpr std::string_view kGreeting = "memtrace-shell=";
constexpr double kStartTimeoutS = 60;

bool has_magic(const fs::path& path, off_t offset, std::string_view magic) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return false;
  std::string found(magic.size(), '\0');
  return pread(os::Descriptor::open(path, O_RDONLY).get(), found.data(), found.size(), offset) > 0 && found == magic;
}

std::string last_line(std::string_view text) {
  text = text::trimmed(text);
  return std::string(text.substr(text.rfind('\n') + 1));
}

}  // namespace

bool is_built_image(const fs::path& path) {
  std::error_code ignored;
  return has_magic(path, 32, "SIF_MAGIC") || fs::is_directory(path / ".singularity.d/env", ignored);
}

bool is_image(const fs::path& path) {
  std::error_code ignored;
  return is_built_image(path) || has_magic(path, 0, "hsqs") || fs::exists(os::within(path, "/bin/sh"), ignored);
}

std::optional<fs::path> find_engine() {
  for (const std::string_view name : layout::kEngineCommands) {
    if (auto path = os::find_program(std::string(name))) return fs::absolute(*path);
  }
  return std::nullopt;
}

void note_image(const Image& image, const fs::path& job_folder) {
  std::string words =
      fmt::format("{1}{0}{2}{0}{3}{0}", '\0', image.path.string(), image.engine.string(), image.directory.string());
  for (const std::string& word : image.binds) words += word + '\0';
  os::replace_file(job_folder / fmt::format("{}{:x}", kNotePrefix, std::hash<std::string>()(words)), words);
}

std::vector<Image> noted_images(const fs::path& job_folder) {
  std::vector<Image> images;
  for (const std::string& name : os::names_in(job_folder)) {
    if (!name.starts_with(kNotePrefix) || fs::path(name).has_extension()) continue;
    std::istringstream text(os::read_file(job_folder / name).value_or(""));
    std::vector<std::string> words;
    for (std::string word; std::getline(text, word, '\0');) words.push_back(word);
    if (words.size() >= 3) images.push_back({words[0], words[1], {words.begin() + 3, words.end()}, words[2]});
  }
  return images;
}

OpenImage::OpenImage(const Image& image) {
  const std::string name = text::printable(image.path.string());
  const auto engine = image.engine.empty() ? find_engine() : image.engine;
  if (!engine) throw UserError(name + " is an image, and no apptainer is in PATH", "load Apptainer's module");
  // The shell's pid must be one of ours.
  std::vector<std::string> words{"-c", R"(cd "$0"; exec env "$@")", image.directory};
  for (const char* prefix : {"APPTAINER", "SINGULARITY"}) {
    for (const char* option : {"PID", "CONTAINALL", "COMPAT"}) words.push_back(fmt::format("-u{}_{}", prefix, option));
  }
  words.insert(words.end(), {*engine, "exec"});
  words.insert(words.end(), image.binds.begin(), image.binds.end());
  words.insert(words.end(), {image.path, "/bin/sh", "-c", fmt::format("echo {}$$; read line", kGreeting)});

  auto [ours, theirs] = os::Descriptor::packet_pair();
  shell_ = std::move(ours);
  const os::Descriptor errors = os::Descriptor::holding("");
  engine_.emplace(os::Command{"/bin/sh", words, {theirs.get(), theirs.get(), errors.get()}});
  theirs = {};
  for (const double deadline_s = os::now_s() + kStartTimeoutS; shell_.readable_by(deadline_s);) {
    const auto line = shell_.receive();
    if (!line) break;
    if (!line->starts_with(kGreeting)) continue;  // the image's own scripts may speak first
    root_ = fmt::format("/proc/{}/root", text::trimmed(std::string_view(*line).substr(kGreeting.size())));
    return;
  }
  throw UserError(
      fmt::format("{} cannot start a shell in {}: {}", engine->string(), name,
                  text::printable(last_line(errors.read_all(1 << 20).value_or("")))),
      fmt::format("try `{} exec {} /bin/sh`", engine->filename().string(), text::shell_word(image.path.string())));
}

// An engine that is killed leaves its mounts and temporary files.
OpenImage::~OpenImage() {
  { const os::Descriptor closed = std::move(shell_); }
  engine_->wait();
}

}  // namespace memtrace::container
