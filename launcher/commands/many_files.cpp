// Files are read a batch at a time, in processes of their own. HDF5 serves one thread, keeps some memory of every file
// that it has opened, and may crash or loop on a damaged one.
#include "launcher/commands/many_files.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <pwd.h>
#include <sched.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <deque>
#include <set>

#include "launcher/commands/packing.h"
#include "launcher/commands/reading.h"
#include "launcher/output/terminal.h"
#include "launcher/views/jobs_view.h"
#include "share/lib/os/descriptor.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/units.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {
namespace {

using analysis::JobDigest;

constexpr std::size_t kMostReaders = 8;  // this may be a login node
constexpr std::size_t kFilesOfBatch = 64;
// Of CPU time, which is far beyond what a sound file takes.
constexpr std::int64_t kSecondsOfFile = 10;
constexpr std::int64_t kBytesForEachSecond = 256 << 10;

class FileFinder {
 public:
  void add(const fs::path& path) {
    std::error_code error;
    const bool is_folder = fs::is_directory(path, error);
    // A link to a file counts as a file of its own.
    const fs::path whole = fs::absolute(path, error);
    const fs::path real =
        is_folder ? fs::canonical(whole, error) : fs::weakly_canonical(whole.parent_path(), error) / whole.filename();
    is_folder ? add_folder(path, real) : add_file(path, real);
  }

  std::vector<JobDigest> files;

 private:
  void add_file(const fs::path& path, const fs::path& real) {
    if (seen_.insert(real).second) files.emplace_back().file = path;
  }

  void add_folder(const fs::path& path, const fs::path& real) {
    if (!seen_.insert(real).second) return;
    std::error_code error;
    std::map<std::string, bool> entries;  // whether each is a folder, and no link to one
    for (fs::directory_iterator entry(path, error); !error && entry != fs::directory_iterator();
         entry.increment(error)) {
      std::error_code ignored;
      entries[entry->path().filename()] = !entry->is_symlink(ignored) && entry->is_directory(ignored);
    }
    for (const auto& [name, is_folder] : entries) {
      if (name.starts_with('.')) continue;
      const fs::path inner = path == "." ? fs::path(name) : path / name;
      if (is_folder) add_folder(inner, real / name);
      if (!is_folder && name.ends_with(".h5")) add_file(inner, real / name);
    }
    if (!error) return;
    files.emplace_back().file = path;
    files.back().error = fmt::format("cannot read {}: {}", text::printable(path.string()), error.message());
  }

  std::set<std::string> seen_;
};

// Outside Slurm, the job is taken to be that of the file's owner.
JobDigest digest_file(const JobDigest& wanted, const ReportOptions& options) {
  if (!wanted.error.empty()) return wanted;
  struct stat status {};
  stat(wanted.file.c_str(), &status);
  const itimerval allowed{{}, {kSecondsOfFile + status.st_size / kBytesForEachSecond, 0}};
  setitimer(ITIMER_PROF, &allowed, nullptr);
  JobDigest digest;
  try {
    digest = digest_of(*read_report(wanted.file, options, aggregator::Care::instant));
    static std::map<uid_t, std::string> names;
    if (digest.user.empty() && !names.contains(status.st_uid)) {
      const passwd* entry = getpwuid(status.st_uid);
      names[status.st_uid] = entry == nullptr ? std::to_string(status.st_uid) : entry->pw_name;
    }
    if (digest.user.empty()) digest.user = names[status.st_uid];
  } catch (const UserError& error) {
    digest.error = error.what();
  } catch (const std::exception& error) {
    digest.error = fmt::format("cannot read {}: {}", text::printable(wanted.file), error.what());
  }
  digest.file = wanted.file;
  return digest;
}

class Readers {
 public:
  Readers(std::span<JobDigest> files, const ReportOptions& options) : files_(files), options_(options) {
    cpu_set_t cpus;
    const bool knows_cpus = sched_getaffinity(0, sizeof cpus, &cpus) == 0;
    most_ = knows_cpus ? std::min<std::size_t>(CPU_COUNT(&cpus), kMostReaders) : kMostReaders;
    const std::size_t batch = std::min(kFilesOfBatch, files.size() / (4 * most_) + 1);
    for (std::size_t first = 0; first < files.size(); first += batch)
      waiting_.push_back(files.subspan(first, std::min(batch, files.size() - first)));
  }

  void read_all() {
    std::signal(SIGCHLD, SIG_DFL);
    Progress progress("Reading " + text::counted(std::ssize(files_), "file"));
    while (!waiting_.empty() || !running_.empty()) {
      while (!waiting_.empty() && running_.size() < most_ && start(waiting_.front())) waiting_.pop_front();
      int status = 0;
      const auto reader = running_.extract(os::checked(TEMP_FAILURE_RETRY(wait(&status)), "cannot wait for a reader"));
      if (reader) take_results(reader.mapped(), status);
      progress.reach(done_, files_.size());
    }
  }

 private:
  struct Reader {
    std::span<JobDigest> batch;
    os::Descriptor results;
  };

  // False if no more processes may be started for now.
  bool start(std::span<JobDigest> batch) {
    os::Descriptor results = os::Descriptor::holding("");
    const pid_t pid = fork();
    if (pid < 0 && !running_.empty()) return false;
    if (os::checked(pid, "cannot start a process to read the files") > 0) {
      running_.emplace(pid, Reader{batch, std::move(results)});
      return true;
    }
    dup2(os::Descriptor::open("/dev/null", O_WRONLY).get(), STDERR_FILENO);  // a crash is told in its file's row
    std::signal(SIGPROF, SIG_DFL);
    for (const JobDigest& file : batch) {
      if (!results.write_all(Packer::pack(digest_file(file, options_)))) break;
    }
    _exit(0);
  }

  void take_results(const Reader& reader, int status) {
    const std::string results = reader.results.read_all(SIZE_MAX - 1).value_or("");
    std::string_view bytes = results;
    for (std::span<JobDigest> rest = reader.batch; !rest.empty(); rest = rest.subspan(1)) {
      ++done_;
      try {
        rest.front() = unpacker_.next<JobDigest>(bytes);
      } catch (const std::out_of_range&) {
        rest.front().error = fmt::format("{} {}", text::printable(rest.front().file), fate_of(status));
        if (rest.size() > 1) waiting_.push_front(rest.subspan(1));
        return;
      }
    }
  }

  static const char* fate_of(int status) {
    if (status == 0 || (WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGXFSZ)))
      return "was not read: its reader was killed, or had no room";
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF ? "is damaged: reading it does not end"
                                                              : "is damaged: reading it crashes";
  }

  std::span<JobDigest> files_;
  const ReportOptions& options_;
  std::size_t most_;
  std::deque<std::span<JobDigest>> waiting_;
  std::map<pid_t, Reader> running_;
  Unpacker<analysis::Origin> unpacker_;
  std::size_t done_ = 0;
};

}  // namespace

std::vector<JobDigest> digest_files(const Words& paths, const ReportOptions& options) {
  FileFinder finder;
  {
    const Progress progress("Looking for job files");
    for (const std::string& path : paths) finder.add(path);
  }
  Readers(finder.files, options).read_all();
  return std::move(finder.files);
}

}  // namespace memtrace::cli
