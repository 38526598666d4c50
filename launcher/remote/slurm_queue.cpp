#include "launcher/remote/slurm_queue.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <sstream>

#include "share/lib/job/slurm.h"
#include "share/lib/text/node_list.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/units.h"
#include "share/lib/text/user_error.h"

namespace memtrace::cli {
namespace {

using Fields = std::vector<std::string>;

constexpr double kQueueTimeoutS = 60;
constexpr const char* kJobFormat = "%A|%F|%K|%T|%U|%u|%N|%r|%j";
enum JobField : std::uint8_t { kId, kArray, kTask, kState, kUid, kUser, kNodes, kReason, kName, kJobFields };

bool is_number(std::string_view text) {
  return !text.empty() && text.size() <= 10 && text.find_first_not_of("0123456789") == std::string_view::npos;
}

// 4711, 4711.0 and 4711.batch; 4711_3 is a task of an array.
job::SlurmId parse_job_name(std::string_view name) {
  const std::size_t dot = name.find('.');
  const std::string_view job = name.substr(0, dot);
  const std::string_view step = dot == std::string_view::npos ? "" : name.substr(dot + 1);
  const std::size_t mark = job.find('_');
  if (!is_number(job.substr(0, mark)) || (mark != std::string_view::npos && !is_number(job.substr(mark + 1))) ||
      (dot != std::string_view::npos && step != job::kBatchStep && !is_number(step))) {
    throw UserError(fmt::format("--job: '{}' is not a job or a step", text::printable(name)),
                    "write it as squeue does, like 4711, 4711.0 or 4711_3");
  }
  return {std::string(job), std::string(step)};
}

std::vector<Fields> squeue(std::vector<std::string> options, std::size_t fields) {
  options.insert(options.begin(), {"squeue", "--noheader", "--all"});
  const job::SlurmReply reply = job::ask_slurm(options, kQueueTimeoutS);
  const std::string_view complaint = text::trimmed(reply.complaint);
  if (!reply.answered ||
      (reply.output.empty() && !complaint.empty() && complaint.find("Invalid job id") == std::string::npos)) {
    throw UserError("cannot ask Slurm for the job: " +
                        (reply.answered ? text::printable(complaint.substr(complaint.rfind('\n') + 1), 200)
                                        : "squeue does not answer"),
                    "type this where squeue and srun work, or use --name with --nodes");
  }
  std::vector<Fields> rows;
  std::istringstream lines(reply.output);
  for (std::string line; std::getline(lines, line);) {
    // A job's name may hold a line end.
    if (Fields row = job::squeue_fields(line, fields); !row[1].empty()) rows.push_back(std::move(row));
  }
  return rows;
}

Fields running_job(const std::string& name) {
  const std::vector<Fields> rows = squeue({"--states=all", "--jobs=" + name, "--format", kJobFormat}, kJobFields);
  if (rows.empty()) {
    throw UserError(fmt::format("Slurm knows no job {}: it is long over, or never was", name), "see `squeue --me`");
  }
  const auto running = std::ranges::find(rows, "RUNNING", [](const Fields& row) { return row[kState]; });
  const Fields& job = running == rows.end() ? rows.front() : *running;
  if (job[kUid] != std::to_string(geteuid())) {
    throw UserError(fmt::format("job {} is not yours, but {}'s", name, text::printable(job[kUser])),
                    "attach as that user, or see `squeue --me` for your own");
  }
  if (job[kState] == "PENDING" || job[kState] == "CONFIGURING") {
    throw UserError(fmt::format("job {} is pending ({})", name, text::printable(job[kReason])),
                    "attach once squeue shows it running, or submit it with memtrace in front of the program");
  }
  if (job[kState] == "SUSPENDED" || job[kState] == "STOPPED")
    throw UserError(fmt::format("job {} is suspended", name), "attach once it has been resumed");
  if (running == rows.end()) {
    throw UserError(fmt::format("job {} is over ({})", name, text::printable(job[kState])),
                    "run it again, with memtrace in front of the program");
  }
  if (rows.size() > 1) {
    throw UserError(fmt::format("job {} is an array", name),
                    fmt::format("name one of its tasks, like --job {}_{}", job[kArray], text::printable(job[kTask])));
  }
  return job;
}

std::string nodes_of_step(const job::SlurmId& id) {
  std::vector<std::string> steps;
  for (const Fields& row : squeue({"--steps", "--jobs=" + id.job, "--format=%i|%N"}, 2)) {
    if (steps.emplace_back(row[0].substr(row[0].rfind('.') + 1)) == id.step) return row[1];
  }
  throw UserError(
      fmt::format("job {} has no running step {}", id.job, id.step),
      text::printable(fmt::format("leave the step out, or name one of these: {}", fmt::join(steps, ", ")), 400));
}

}  // namespace

QueuedJob look_up_job(std::string_view name) {
  const job::SlurmId given = parse_job_name(name);
  const Fields row = running_job(given.job);
  QueuedJob job{.id = {row[kId], given.step},
                .nodes = {},
                .node_list = row[kNodes],
                .variables = {{"SLURM_JOB_ID", row[kId]},
                              {"SLURM_JOB_NAME", row[kName]},
                              {"SLURM_JOB_NODELIST", row[kNodes]},
                              {"SLURM_ARRAY_JOB_ID", row[kArray]},
                              {"SLURM_ARRAY_TASK_ID", is_number(row[kTask]) ? row[kTask] : ""}}};
  // A batch script's mpirun has ranks on all of the job's nodes.
  if (!given.step.empty() && given.step != job::kBatchStep) job.node_list = nodes_of_step(job.id);
  job.nodes = text::parse_node_list(job.node_list);
  return job;
}

}  // namespace memtrace::cli
