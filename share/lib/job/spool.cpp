#include "share/lib/job/spool.h"

#include <fmt/core.h>
#include <unistd.h>

#include "share/lib/job/slurm_cleanup.h"
#include "share/lib/os/process.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/limits.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/user_error.h"

namespace memtrace::job {
namespace {

constexpr std::string_view kSpoolMagic = "memtrace spool\n";

constexpr std::string_view kLaterRun = "rerun-";

fs::path output_folder(const wire::Launch& launch) { return fs::path(launch.settings().output()).parent_path(); }

}  // namespace

fs::path spool_folder(const fs::path& parent, const std::string& key) {
  return parent / fmt::format("memtrace.{}.spool", key);
}

wire::FromNode part_of(const wire::Launch& launch, wire::Update full_state) {
  full_state.set_rank(launch.rank());
  *full_state.mutable_job() = launch.job();
  wire::FromNode message;
  message.set_protocol(protocol::kProtocolVersion);
  message.set_host(os::host_name());
  message.set_memory(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  message.set_clock_offset_s(-launch.started_s());
  message.set_update(full_state.SerializeAsString());
  return message;
}

void Spool::write(wire::Update full_state) {
  const std::string bytes = std::string(kSpoolMagic) + part_of(launch_, std::move(full_state)).SerializeAsString();

  for (const fs::path& parent : {output_folder(launch_), fs::path(os::environment_value("TMPDIR").value_or("/tmp"))}) {
    const fs::path folder = spool_folder(parent, launch_.job().key());
    fs::path file = folder / fmt::format("rank-{}{}", launch_.rank(), kSpoolSuffix);
    // An earlier run of the same key may have left its part.
    if (std::error_code ignored; file != file_ && fs::exists(file, ignored))
      file = folder / fmt::format("{}rank-{}.{}{}", kLaterRun, launch_.rank(), getpid(), kSpoolSuffix);
    try {
      os::private_folder(folder);
      os::replace_file(file, bytes);
      if (file_ != file) remove();
      file_ = file;
      if (parent != output_folder(launch_)) record_stray_spool(fs::absolute(folder), output_folder(launch_));
      return;
    } catch (const std::exception& error) {
      problem_ = error.what();
      rmdir(folder.c_str());
    }
  }
}

void Spool::remove() {
  if (!file_) return;
  unlink(file_->c_str());
  const fs::path folder = file_->parent_path();
  if (rmdir(folder.c_str()) == 0 && folder.parent_path() != output_folder(launch_)) forget_stray_spool(folder);
  file_.reset();
}

std::string Spool::advice() const {
  if (!file_) return fmt::format("the data of rank {} is lost: {}", launch_.rank(), text::printable(problem_));
  const fs::path folder = file_->parent_path();
  const bool is_later = file_->filename().string().starts_with(kLaterRun);
  if (!os::create_marker(folder / (is_later ? "announced-again" : "announced")) && errno == EEXIST) return "";

  const bool beside = folder.parent_path() == output_folder(launch_);
  fs::path output = launch_.settings().output();
  if (!beside) output = folder.parent_path() / output.filename();  // its own folder could not be written
  std::string advice = fmt::format(
      "some ranks' data did not reach the job file, and is kept in a spool. When the job is over, run:\n"
      "    memtrace merge {} -o {}",
      text::shell_word(folder.string()) + (is_later ? fmt::format("/{}*", kLaterRun) : ""),
      text::shell_word(output.string()));
  if (!beside && os::environment_value("SLURM_JOB_ID"))
    advice += "\n  If this cluster runs memtrace's epilog, that will try to move the spool beside the output.";
  if (launch_.spans_nodes()) {
    advice += fmt::format("\n  If other hosts do not share that folder with {}, first copy their parts into it.",
                          text::printable(os::host_name()));
  }
  return advice;
}

wire::FromNode read_spool(const fs::path& file) {
  const auto bytes = os::read_file(file, protocol::kMaxMessageBytes);
  const auto message = bytes && bytes->starts_with(kSpoolMagic)
                           ? protocol::parse<wire::FromNode>(std::string_view(*bytes).substr(kSpoolMagic.size()))
                           : std::nullopt;
  const std::string name = text::printable(file.string());
  if (!message || message->protocol() == 0)
    throw UserError(name + " is not a whole spool file", "copy it again from its node, or leave it out");
  if (message->protocol() != protocol::kProtocolVersion) {
    throw UserError(name + " was spooled by another version of memtrace",
                    "merge it with that version. Every later one reads, and merges, the job file that this gives");
  }
  return *message;
}

}  // namespace memtrace::job
