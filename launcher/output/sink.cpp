#include "launcher/output/sink.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <fstream>

#include "share/lib/text/printable.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {
namespace {

constexpr std::size_t kBufferBytes = 64 << 10;

volatile std::sig_atomic_t pending_signal = 0;

UserError write_error(const std::string& name, int error) {
  const bool is_full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  return {fmt::format("cannot write {}: {}", text::printable(name), std::strerror(error)),
          is_full ? "make room there, or choose another place" : "choose a place that you can write to"};
}

void stop_if_interrupted() {
  if (pending_signal != 0) throw std::runtime_error("interrupted");
}

// A hidden folder that goes when this does. A signal that would end the command waits for that. It is private, and
// passes on its parent's group and default ACL to what is made in it.
class Drafts {
 public:
  Drafts(const fs::path& parent, const fs::path& result) : folder_((parent / ".memtrace.XXXXXX").string()) {
    if (mkdtemp(folder_.data()) == nullptr) throw write_error(result, errno);
    for (std::size_t i = 0; i < kSignals.size(); ++i) {
      earlier_[i] = std::signal(kSignals[i], SIG_IGN);
      if (earlier_[i] != SIG_IGN) std::signal(kSignals[i], [](int number) { pending_signal = number; });
    }
  }
  Drafts(const Drafts&) = delete;
  Drafts& operator=(const Drafts&) = delete;
  ~Drafts() {
    os::discard(folder_);
    for (std::size_t i = 0; i < kSignals.size(); ++i) std::signal(kSignals[i], earlier_[i]);
    if (pending_signal != 0) std::raise(pending_signal);
  }

  void write(const fs::path& name, const fs::path& result, const Writer& writer) const {
    std::error_code ignored;
    fs::create_directories((results() / name).parent_path(), ignored);
    os::Descriptor file = os::Descriptor::open(results() / name, O_WRONLY | O_CREAT | O_EXCL, os::kSharedMode);
    if (!file) throw write_error(result, errno);
    Sink sink(std::move(file), result);
    writer(sink);
    sink.finish();
  }

  void publish(const fs::path& name, const fs::path& result) const {
    std::error_code ignored;
    if (name.has_parent_path()) fs::create_directory(result.parent_path(), ignored);
    move(results() / name, result);
  }
  void publish_as_folder(const fs::path& result) const { move(results(), result); }

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP};

  [[nodiscard]] fs::path results() const { return fs::path(folder_) / "results"; }

  static void move(const fs::path& from, const fs::path& to) {
    if (rename(from.c_str(), to.c_str()) != 0) throw write_error(to, errno);
  }

  std::string folder_;
  std::array<void (*)(int), kSignals.size()> earlier_{};
};

void require_replaceable(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored) || !path.has_filename())
    throw UserError(fmt::format("{} is a folder", text::printable(path.string())), "name a file");
  if (!fs::is_regular_file(path, ignored)) return;
  if (access(path.c_str(), W_OK) != 0) throw write_error(path, errno);
  std::string start(4, '\0');
  if (std::ifstream(path).read(start.data(), std::ssize(start)) && start == "\x89HDF") {
    throw UserError(fmt::format("{} is an HDF5 file, and would be lost", text::printable(path.string())),
                    "choose another name for the output");
  }
}

}  // namespace

void Sink::write(std::string_view bytes) {
  buffer_ += bytes;
  if (buffer_.size() >= kBufferBytes) flush();
}

void Sink::flush() {
  stop_if_interrupted();
  // A file that grows too large is an error like any other, and a reader that has gone ends us quietly.
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_DFL);
  if (!file_.write_all(buffer_)) throw write_error(name_, errno);
  buffer_.clear();
}

void Sink::finish() {
  flush();
  // NFS tells of a full disk only here. A pipe or a terminal has nothing to sync.
  if (fsync(file_.get()) != 0 && errno != EINVAL && errno != EROFS) throw write_error(name_, errno);
  stop_if_interrupted();
}

void write_file(const fs::path& path, const Writer& writer) {
  std::error_code error;
  const bool is_stdout = path == "-" || path == "/dev/stdout";
  if (is_stdout || fs::is_other(path, error)) {
    os::Descriptor stream = is_stdout ? os::Descriptor(dup(STDOUT_FILENO)) : os::Descriptor::open(path, O_WRONLY);
    if (!stream) throw write_error(path, errno);
    Sink sink(std::move(stream), is_stdout ? "the output" : path.string());
    writer(sink);
    return sink.finish();
  }
  require_replaceable(path);
  const fs::path result = fs::is_symlink(path, error) && fs::exists(path, error) ? fs::canonical(path) : path;
  const Drafts drafts(result.parent_path(), result);
  drafts.write("draft", result, writer);
  drafts.publish("draft", result);
}

void require_place_for(const fs::path& path) {
  std::error_code ignored;
  if (path == "-" || fs::is_other(path, ignored) || fs::is_symlink(path, ignored)) return;
  require_replaceable(path);
  if (access(fs::absolute(path).parent_path().c_str(), W_OK) != 0) throw write_error(path, errno);
}

void write_folder(const fs::path& path, const NamedWriters& files) {
  std::error_code error;
  const fs::path folder = path.has_filename() ? path : path.parent_path();
  const bool exists = fs::exists(folder, error);
  if (folder == "-" || (exists && !fs::is_directory(folder, error))) {
    throw UserError(fmt::format("{} is not a folder", text::printable(path.string())),
                    "name a folder: this format has several files");
  }
  for (const auto& [name, writer] : files) require_replaceable(folder / name);
  const Drafts drafts(exists ? folder : folder.parent_path(), folder);
  for (const auto& [name, writer] : files) drafts.write(name, folder / name, writer);
  if (!exists) return drafts.publish_as_folder(folder);
  for (const auto& [name, writer] : files) drafts.publish(name, folder / name);
}

}  // namespace memtrace::cli
