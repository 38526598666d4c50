#include "launcher/remote/nodes.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "share/lib/os/clock.h"
#include "share/lib/os/files.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/limits.h"
#include "share/lib/text/printable.h"

namespace memtrace::cli {
namespace {

constexpr double kFindS = 30;
constexpr double kWorkS = 300;

}  // namespace

Nodes::Nodes(std::string rsh, std::string slurm_job) : route_{std::move(rsh), std::move(slurm_job), "memtrace-attach"} {
  std::signal(SIGPIPE, SIG_IGN);
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

// An attacher ends by itself once its input has. Whatever is left after a moment is killed.
Nodes::~Nodes() {
  release();
  const double deadline_s = os::now_s() + 2;
  for (auto& [host, link] : links_) {
    while (link.has_answered && link.from && link.from.readable_by(deadline_s)) hear(link, true, false);
  }
}

std::map<std::string, wire::FromAttacher> Nodes::ask(const std::map<std::string, wire::ToAttacher>& requests) {
  bool only_finds = true;
  for (const auto& [host, request] : requests) {
    Link& link =
        links_.try_emplace(host, route_, host, std::vector<std::string>{os::installed(job::kAttacher)}).first->second;
    link.is_asked = true;
    only_finds = only_finds && (request.step() == wire::ToAttacher::FIND || request.step() == wire::ToAttacher::CLAIM);
    if (!link.to.write_all(job::framed(request))) link.to = os::Descriptor();
  }
  await_last_answers(os::now_s() + (only_finds ? kFindS : kWorkS), {});
  auto answers = take_answers();
  for (const auto& [host, request] : requests) {
    const bool has_more = request.step() == wire::ToAttacher::ATTACH || request.step() == wire::ToAttacher::RESUME;
    if (has_more && answers.contains(host)) links_.at(host).is_asked = true;
  }
  return answers;
}

void Nodes::hear(Link& link, bool output, bool errors) {
  if (errors) {
    std::string text(4096, '\0');
    text.resize(std::max<ssize_t>(0, read(link.errors.get(), text.data(), text.size())));
    if (text.empty()) link.errors = os::Descriptor();
    if (!link.has_answered && link.complaint.size() < 65536) link.complaint += text;
    for (std::string_view rest = link.has_answered ? std::string_view(text) : ""; !rest.empty();) {
      const std::string_view line = rest.substr(0, rest.find('\n'));
      fmt::print(stderr, "{}\n", text::printable(line));
      rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    }
  }
  if (output && !link.stream.read_from(link.from)) link.from = os::Descriptor();
}

bool Nodes::have_all_answered() const {
  return std::ranges::none_of(links_, [](const auto& entry) {
    const Link& link = entry.second;
    return link.is_asked && !link.answer && link.from;
  });
}

void Nodes::await_last_answers(double deadline_s, const std::vector<int>& others) {
  while (true) {
    std::vector<pollfd> inputs;
    for (auto& [host, link] : links_) {
      if (link.is_asked && !link.answer) link.answer = protocol::parse<wire::FromAttacher>(link.stream.next());
      link.has_answered |= link.answer.has_value();
      inputs.insert(inputs.end(), {{link.from.get(), POLLIN, 0}, {link.errors.get(), POLLIN, 0}});
    }
    if (have_all_answered() || os::now_s() >= deadline_s) return;
    for (const int other : others) inputs.push_back({other, POLLIN, 0});
    poll(inputs.data(), inputs.size(), static_cast<int>(os::time_until(deadline_s).count()));
    auto input = inputs.begin();
    for (auto& [host, link] : links_) {
      hear(link, input[0].revents != 0, input[1].revents != 0);
      input += 2;
    }
    if (std::any_of(input, inputs.end(), [](const pollfd& other) { return other.revents != 0; })) return;
  }
}

void Nodes::release() {
  for (auto& [host, link] : links_) link.to = os::Descriptor();
}

std::map<std::string, wire::FromAttacher> Nodes::take_answers() {
  std::map<std::string, wire::FromAttacher> answers;
  for (auto& [host, link] : links_) {
    if (!std::exchange(link.is_asked, false)) continue;
    if (link.answer && link.answer->protocol() == protocol::kProtocolVersion) {
      answers[host] = *std::exchange(link.answer, std::nullopt);
      continue;
    }
    while (link.errors && link.errors.readable_by(0)) hear(link, false, true);

    const std::string cause = link.answer         ? "it has another version of memtrace"
                              : link.has_answered ? "the connection was lost. Its ranks stop recording by themselves"
                                                  : job::last_complaint(link.complaint);
    problems.push_back(fmt::format("cannot reach {}: {}", text::printable(host), cause));
  }
  return answers;
}

}  // namespace memtrace::cli
