#include "share/lib/proc/room.h"

#include <fcntl.h>
#include <sys/epoll.h>

#include <algorithm>
#include <cstdlib>

namespace memtrace::proc {
namespace {

// Of the last ten seconds, the part in which all of the processes waited for memory.
double stalled_in(const fs::path& pressure_file) {
  constexpr std::string_view kField = "full avg10=";
  const std::string text = os::read_file(pressure_file).value_or("");
  const std::size_t at = text.find(kField);
  return at == std::string::npos ? 0 : std::strtod(text.c_str() + at + kField.size(), nullptr) / 100;
}

bool watch_events(const os::Descriptor& signal, int operation, const os::Descriptor& events) {
  std::ignore = events.read_all(4096);  // which settles those so far
  epoll_event wanted{EPOLLPRI | EPOLLONESHOT, {}};
  return epoll_ctl(signal.get(), operation, events.get(), &wanted) == 0;
}

}  // namespace

RoomGauge::RoomGauge(ControlGroups groups, fs::path root) : groups_(std::move(groups)), root_(std::move(root)) {
  read_limits();
  if (limited_.empty() || !groups_.is_version_2()) return;
  events_ = os::Descriptor::open(groups_.events_file(limited_.front().folder), O_RDONLY);
  signal_ = os::Descriptor(epoll_create1(EPOLL_CLOEXEC));
  if (!watch_events(signal_, EPOLL_CTL_ADD, events_)) signal_ = os::Descriptor();
}

bool RoomGauge::take_signal() const {
  epoll_event event{};
  return signal_ && epoll_wait(signal_.get(), &event, 1, 0) == 1;
}

void RoomGauge::listen() {
  if (signal_) watch_events(signal_, EPOLL_CTL_MOD, events_);
}

Bytes RoomGauge::swap_left(Bytes free_swap) const {
  const std::vector<fs::path>& folders = groups_.folders();
  if (free_swap == 0) return 0;
  if (!groups_.is_version_2()) return number_in(folders.front() / "memory.swappiness") == 0 ? 0 : free_swap;
  for (const fs::path& folder : folders) {
    if (const auto most = number_in(folder / "memory.swap.max"))
      free_swap = std::clamp<Bytes>(*most - number_in(folder / "memory.swap.current").value_or(0), 0, free_swap);
  }
  return free_swap;
}

Danger RoomGauge::read_group(const LimitedGroup& group, Bytes swap) const {
  const Bytes cache = groups_.page_cache(group.folder);
  Danger danger{.limit = group.limit, .source = LimitSource::cgroup};
  danger.used = std::max<Bytes>(0, groups_.charged(group.folder).value_or(0) - cache);
  danger.room = std::max<Bytes>(0, group.limit - danger.used) + swap;
  // Version 1 bounds memory and swap together.
  const auto both = swap > 0 ? number_in(group.folder / "memory.memsw.limit_in_bytes") : std::nullopt;
  if (both) {
    const Bytes used = number_in(group.folder / "memory.memsw.usage_in_bytes").value_or(0) - cache;
    danger.room = std::clamp<Bytes>(*both - std::max<Bytes>(0, used), 0, danger.room);
  }
  if (danger.used > group.limit / 2) danger.stalled = stalled_in(group.folder / "memory.pressure");
  return danger;
}

Danger RoomGauge::read() const {
  const NodeMemory node = node_memory(root_);
  Danger least{.limit = node.total,
               .source = LimitSource::node,
               .used = node.total - node.available,
               .room = node.available + node.free_swap};
  if (least.used > node.total / 2) least.stalled = stalled_in(root_ / "proc/pressure/memory");
  const Bytes swap = limited_.empty() ? 0 : swap_left(node.free_swap);
  for (const LimitedGroup& group : limited_) {
    if (group.limit >= node.total) continue;
    if (const Danger danger = read_group(group, swap); danger.room <= least.room) least = danger;
  }
  return least;
}

std::optional<Bytes> RoomGauge::throttle() const {
  for (const LimitedGroup& group : limited_) {
    if (number_in(group.folder / "memory.high") == group.limit &&
        field_in(groups_.events_file(group.folder), "high") > 0 && read_group(group, 0).used > group.limit / 20 * 19)
      return group.limit;
  }
  return std::nullopt;
}

}  // namespace memtrace::proc
