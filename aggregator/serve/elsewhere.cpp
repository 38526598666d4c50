#include "aggregator/serve/elsewhere.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "agent/job/remote_command.h"
#include "agent/job/rendezvous.h"
#include "agent/os/clock.h"
#include "agent/os/daemon.h"
#include "agent/protocol/codec.h"
#include "agent/protocol/limits.h"
#include "agent/text/node_list.h"
#include "agent/text/printable.h"
#include "aggregator/serve/server.h"

namespace memtrace {
namespace {

// Of the agents' patience, so that there is time to serve them here instead.
constexpr double kStartPatience = 0.7;
constexpr double kEnvoyPatienceS = 60;
constexpr std::string_view kProofOfSharing = "envoy";

template <typename Message>
std::optional<Message> next_message(const Descriptor& from, Unframer& stream, double deadline_s) {
  auto bytes = stream.next();
  while (!bytes && from.readable_by(deadline_s) && stream.read_from(from)) bytes = stream.next();
  return parse<Message>(bytes);
}

Route route_to(const std::string& host) {
  const auto nodes = environment_value("SLURM_JOB_NODELIST");
  const bool is_in_job = nodes && chooses_host(parse_node_list(*nodes), host);
  return {environment_value("MEMTRACE_RSH").value_or(""),
          is_in_job ? environment_value("SLURM_JOB_ID").value_or("") : "", "memtrace-aggregator"};
}

wire::Rendezvous hand_over(RemoteHelper& helper, wire::Launch launch) {
  const double deadline_s = launch.started_s() + kStartPatience * patience_s(launch.job().size());
  const auto next_word = [&] {
    auto word = next_message<wire::ToEnvoy>(helper.from, helper.stream, deadline_s);
    if (!word) {
      std::string printed(4096, '\0');
      printed.resize(helper.errors.readable_by(0)
                         ? std::max<ssize_t>(0, read(helper.errors.get(), printed.data(), printed.size()))
                         : 0);
      throw std::runtime_error(last_complaint(printed));
    }
    if (word->protocol() != kProtocolVersion) throw std::runtime_error("it has another version of memtrace");
    if (!word->problem().empty()) throw std::runtime_error(printable(word->problem()));
    return *word;
  };
  // It speaks first, so that the time that it took to start is not lost from the job's age.
  next_word();
  launch.set_started_s(launch.started_s() - now_s());
  if (!helper.to.write_all(framed(launch))) throw std::runtime_error("the connection was lost");
  return next_word().rendezvous();
}

}  // namespace

std::optional<std::string> serve_elsewhere(const wire::Launch& launch, const JobFolder& folder) {
  const std::string& host = launch.settings().aggregator_host();
  const fs::path proof = beside_output(launch, kProofOfSharing);
  folder.remove_with_folder(proof);
  try {
    replace_file(proof, "");
    RemoteHelper helper(route_to(host), host,
                        {installed("libexec/memtrace/memtrace-aggregator"), std::string(kForEnvoy)});
    publish_rendezvous(hand_over(helper, launch), launch, folder);
    discard(proof);
    while (helper.stream.read_from(helper.from)) {
    }
    helper.process->wait();
    return std::nullopt;
  } catch (const std::exception& error) {
    discard(proof);
    return fmt::format("the aggregator stayed beside rank 0, as it could not start on {}: {}", host, error.what());
  }
}

void serve_for_envoy() {
  become_daemon(STDERR_FILENO + 1);
  const Descriptor input(dup(STDIN_FILENO));
  const Descriptor output(dup(STDOUT_FILENO));
  wire::ToEnvoy word;
  word.set_protocol(kProtocolVersion);
  Unframer stream;
  auto launch = output.write_all(framed(word)) ? next_message<wire::Launch>(input, stream, now_s() + kEnvoyPatienceS)
                                               : std::nullopt;
  if (!launch) return;
  if (std::error_code ignored; !fs::exists(beside_output(*launch, kProofOfSharing), ignored)) {
    word.set_problem("it does not share the output's folder");
    std::ignore = output.write_all(framed(word));
    return;
  }
  JobFolder folder = JobFolder::join(launch->job().key());
  launch->set_started_s(launch->started_s() + now_s());
  launch->set_job_folder(folder.path());
  launch->set_listens_on_tcp(true);
  Server server(*launch, Descriptor(), std::move(folder));
  *word.mutable_rendezvous() = server.rendezvous();
  // If the envoy has given up, it serves the job itself.
  if (output.write_all(framed(word))) server.run();
}

}  // namespace memtrace
