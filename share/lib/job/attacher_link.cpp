#include "share/lib/job/attacher_link.h"

#include <fmt/core.h>
#include <unistd.h>

#include "share/lib/os/files.h"
#include "share/lib/os/process.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/limits.h"
#include "share/lib/text/units.h"

namespace memtrace::job {
namespace {

constexpr std::string_view kMagic = "\x02memtrace message ";
constexpr std::size_t kDigits = 10;

}  // namespace

std::string framed(const google::protobuf::MessageLite& message) {
  // srun passes output on only by whole lines.
  return fmt::format("{}{:0{}}{}\n", kMagic, message.ByteSizeLong(), kDigits, message.SerializeAsString());
}

bool Unframer::read_from(const os::Descriptor& stream) {
  std::array<char, 65536> chunk;
  const ssize_t size = TEMP_FAILURE_RETRY(read(stream.get(), chunk.data(), chunk.size()));
  if (size > 0) bytes_.append(chunk.data(), size);
  return size > 0 && std::ssize(bytes_) <= protocol::kMaxMessageBytes;
}

std::optional<std::string> Unframer::next() {
  const std::size_t magic = bytes_.find(kMagic);
  const std::size_t start = magic + kMagic.size() + kDigits;
  if (magic == std::string::npos || bytes_.size() < start) return std::nullopt;
  const auto size = static_cast<std::size_t>(text::to_integer(bytes_.substr(start - kDigits, kDigits)).value_or(0));
  if (bytes_.size() - start < size) return std::nullopt;
  std::string message = bytes_.substr(start, size);
  bytes_.erase(0, start + size);
  return message;
}

wire::Answer take_stacks(int pid, const wire::Settings& settings) {
  wire::ToAttacher request;
  request.set_step(wire::ToAttacher::STACKS);
  request.add_targets()->set_pid(pid);
  *request.mutable_launch()->mutable_settings() = settings;
  wire::Answer answer;
  answer.set_problem("its stacks could not be read");
  try {
    const os::Descriptor output = os::Descriptor::holding("");
    os::Child(
        {os::installed(kAttacher), {}, {os::Descriptor::holding(framed(request)).get(), output.get(), -1, -1, -1}})
        .wait();
    lseek(output.get(), 0, SEEK_SET);
    Unframer stream;
    while (stream.read_from(output)) {
    }
    if (const auto reply = protocol::parse<wire::FromAttacher>(stream.next()); reply && reply->stacks_size() == 1)
      answer = reply->stacks(0);
  } catch (const std::system_error& error) {
    answer.set_problem(error.what());
  }
  return answer;
}

}  // namespace memtrace::job
