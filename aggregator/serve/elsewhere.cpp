#include "aggregator/serve/elsewhere.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "aggregator/serve/server.h"
#include "share/lib/job/remote_command.h"
#include "share/lib/job/rendezvous.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/daemon.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/limits.h"
#include "share/lib/text/node_list.h"
#include "share/lib/text/printable.h"

namespace memtrace::aggregator {
namespace {

// Of the agents' timeout, so that there is time to serve them here instead.
constexpr double kStartShare = 0.7;
constexpr double kProxyTimeoutS = 60;
constexpr std::string_view kProofOfSharing = "proxy";

template <typename Message>
std::optional<Message> next_message(const os::Descriptor& from, job::Unframer& stream, double deadline_s) {
  auto bytes = stream.next();
  while (!bytes && from.readable_by(deadline_s) && stream.read_from(from)) bytes = stream.next();
  return protocol::parse<Message>(bytes);
}

job::Route route_to(const std::string& host) {
  const auto nodes = os::environment_value("SLURM_JOB_NODELIST");
  const bool is_in_job = nodes && text::chooses_host(text::parse_node_list(*nodes), host);
  return {os::environment_value("MEMTRACE_RSH").value_or(""),
          is_in_job ? os::environment_value("SLURM_JOB_ID").value_or("") : "", "memtrace-aggregator"};
}

wire::Rendezvous hand_over(job::RemoteHelper& helper, wire::Launch launch) {
  const double deadline_s = launch.started_s() + kStartShare * protocol::silence_timeout_s(launch.job().size());
  const auto next_word = [&] {
    auto word = next_message<wire::ToProxy>(helper.from, helper.stream, deadline_s);
    if (!word) {
      std::string printed(4096, '\0');
      printed.resize(helper.errors.readable_by(0)
                         ? std::max<ssize_t>(0, read(helper.errors.get(), printed.data(), printed.size()))
                         : 0);
      throw std::runtime_error(job::last_complaint(printed));
    }
    if (word->protocol() != protocol::kProtocolVersion) throw std::runtime_error("it has another version of memtrace");
    if (!word->problem().empty()) throw std::runtime_error(text::printable(word->problem()));
    return *word;
  };
  // It speaks first, so that the time that it took to start is not lost from the job's age.
  next_word();
  launch.set_started_s(launch.started_s() - os::now_s());
  launch.set_umask(umask(0));
  umask(launch.umask());
  if (!helper.to.write_all(job::framed(launch))) throw std::runtime_error("the connection was lost");
  return next_word().rendezvous();
}

}  // namespace

std::optional<std::string> serve_elsewhere(const wire::Launch& launch, const job::JobFolder& folder) {
  const std::string& host = launch.settings().aggregator_host();
  const fs::path proof = job::beside_output(launch, kProofOfSharing);
  folder.remove_with_folder(proof);
  try {
    os::replace_file(proof, "");
    job::RemoteHelper helper(route_to(host), host,
                             {os::installed("libexec/memtrace/memtrace-aggregator"), std::string(kForProxy)});
    job::publish_rendezvous(hand_over(helper, launch), launch, folder);
    os::discard(proof);
    while (helper.stream.read_from(helper.from)) {
    }
    helper.process->wait();
    return std::nullopt;
  } catch (const std::exception& error) {
    os::discard(proof);
    return fmt::format("the aggregator stayed beside rank 0, as it could not start on {}: {}", host, error.what());
  }
}

void serve_for_proxy() {
  os::become_daemon(STDERR_FILENO + 1);
  const os::Descriptor input(dup(STDIN_FILENO));
  const os::Descriptor output(dup(STDOUT_FILENO));
  wire::ToProxy word;
  word.set_protocol(protocol::kProtocolVersion);
  job::Unframer stream;
  auto launch = output.write_all(job::framed(word))
                    ? next_message<wire::Launch>(input, stream, os::now_s() + kProxyTimeoutS)
                    : std::nullopt;
  if (!launch) return;
  if (launch->has_umask()) umask(launch->umask());
  if (std::error_code ignored; !fs::exists(job::beside_output(*launch, kProofOfSharing), ignored)) {
    word.set_problem("it does not share the output's folder");
    std::ignore = output.write_all(job::framed(word));
    return;
  }
  job::JobFolder folder = job::JobFolder::join(launch->job().key());
  launch->set_started_s(launch->started_s() + os::now_s());
  launch->set_job_folder(folder.path());
  launch->set_listens_on_tcp(true);
  Server server(*launch, os::Descriptor(), std::move(folder));
  *word.mutable_rendezvous() = server.rendezvous();
  // If the proxy has given up, it serves the job itself.
  if (output.write_all(job::framed(word))) server.run();
}

}  // namespace memtrace::aggregator
