#include "agent/rank/scans.h"

#include <unistd.h>

#include <cmath>
#include <cstring>

#include "agent/rank/scan_tables.h"
#include "share/lib/os/clock.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/protocol/limits.h"

namespace memtrace::agent {
namespace {

constexpr const char* kScanner = "libexec/memtrace/memtrace-scanner";
constexpr double kScanPollS = 0.01;
constexpr double kFollowS = 0.1;
constexpr double kLooksInLife = 100;
// Between two scans that nobody asked for: a time, a part of the process's age, and a multiple of the last pause.
constexpr double kLeastRestS = 2;
constexpr double kRestOfAge = 0.25;
constexpr double kRestInPauses = 20;
constexpr double kLongestScanS = 120;
constexpr double kLongestScanSPerByte = 60.0 / (1 << 30);
constexpr std::size_t kMostStacks = 256;
constexpr Bytes kLeastSpare = 16 << 20;
constexpr Bytes kLeastWorthScanning = 1 << 20;  // in a process other than the main one

bool can_be_scanned(ProcessWatch& process) {
  return process.is_visible() && process.ledger() != nullptr && process.facts().end.kind == EndKind::running;
}

bool is_starting_mpi(const layout::Header& header) {
  return header.mpi_ns[static_cast<std::size_t>(layout::MpiMoment::init_called)] != 0 &&
         header.mpi_ns[static_cast<std::size_t>(layout::MpiMoment::init_returned)] == 0;
}

// A rank that pauses makes the others wait for it, so all choose the same moments: multiples of a power of two, by
// the calendar's clock.
double time_to_next_scan(double age_s, double pause_s) {
  const double rest_s = std::max({kLeastRestS, kRestOfAge * age_s, kRestInPauses * pause_s});
  const double period_s = std::exp2(std::ceil(std::log2(rest_s)));
  return 1.5 * period_s - std::fmod(os::unix_time_s() + period_s / 2, period_s);
}

}  // namespace

Scans::Running::Running(Task its_task, const wire::ScanRequest& request, double give_up_after_s)
    : task(its_task),
      deadline_s(os::now_s() + give_up_after_s),
      output(os::Descriptor::holding("")),
      scanner({os::installed(kScanner),
               {},
               {os::Descriptor::holding(request.SerializeAsString()).get(), output.get(), -1, -1, -1}}) {}

double Scans::work(double now_s) {
  if (running_) hear_scanner(now_s);
  if (launch_.settings().holders()) {
    std::erase_if(followed_, [this](const auto& entry) { return watch_.watch_of(entry.first) == nullptr; });
    for (ProcessWatch& process : watch_.watches()) {
      if (can_be_scanned(process)) follow(process, now_s);
    }
  }
  for (; !running_ && !queue_.empty(); queue_.pop_front()) start(queue_.front());
  return running_ ? now_s + kScanPollS : launch_.settings().holders() ? now_s + kFollowS : INFINITY;
}

void Scans::hear_scanner(double now_s) {
  const bool is_late = now_s > running_->deadline_s;
  const bool is_over = running_->scanner.has_ended() || is_late;
  if (!is_over && running_->has_resumed) return;
  wire::ScanResult result = protocol::parse<wire::ScanResult>(running_->output.read_all(protocol::kMaxMessageBytes))
                                .value_or(wire::ScanResult());
  if (result.has_pause_s() && !std::exchange(running_->has_resumed, true) && !running_->task.at_end)
    running_->task.time_s = os::now_s() - result.pause_s();
  if (!is_over) return;
  if (result.read() == 0 && result.problem().empty())
    result.set_problem(is_late ? "the scan took too long" : "the scanner was killed");
  const Task task = running_->task;
  running_.reset();
  store(task, std::move(result));
}

void Scans::follow(ProcessWatch& process, double now_s) {
  Followed& followed = followed_[process.id()];
  const double age_s = now_s - process.facts().start_s;
  if (is_starting_mpi(*process.header())) followed.sign = GrowthSign(is_scanned);
  if (now_s >= followed.next_look_s) {
    followed.next_look_s = now_s + age_s / kLooksInLife;
    followed.sign.look(watch_.record().processes.at(process.id()).usage, age_s);
  }
  if (now_s >= followed.next_scan_s) {
    followed.next_scan_s = now_s + time_to_next_scan(age_s, followed.pause_s);
    if (followed.sign.has_grown_since(followed.scanned_age_s) && !followed.is_scanned_at_end &&
        !has_task([&](const Task& task) { return task.process == process.id(); }))
      queue_.push_back({process.id(), false, now_s});
  }
  layout::ScanAtEnd word = followed.told;
  if (word.agent != 0) {
    const std::uint32_t endings = process.ledger()->endings();
    if (std::exchange(followed.endings_seen, endings) != endings)
      queue_.push_back({process.id(), true, now_s - kFollowS});
  }
  const bool is_waiting = has_task([&](const Task& task) { return task.process == process.id() && task.at_end; });
  if (is_waiting) word.wait_until_ns = static_cast<std::int64_t>(std::ceil(now_s) * 1e9) + layout::kScanWaitNs;
  if (!is_waiting) word.endings_served = followed.endings_seen;
  word.agent = is_waiting || (!followed.is_scanned_at_end && followed.sign.has_grown_since(age_s / 2)) ? getpid() : 0;
  if (std::memcmp(&word, &followed.told, sizeof word) != 0) process.ledger()->tell_of_scan(followed.told = word);
}

void Scans::scan_now() {
  answer_.Clear();
  read_now_();
  bool has_any = false;
  for (ProcessWatch& process : watch_.watches()) {
    if (!can_be_scanned(process)) continue;
    Bytes live = 0;
    for (const layout::Total& total : process.header()->totals) live = std::max(live, total.live);
    if (process.id() != watch_.record().facts.main_process && live < kLeastWorthScanning) continue;
    queue_.push_back({process.id(), false, os::now_s()});
    has_any = true;
  }
  if (!has_any) answer_.set_problem("none of its allocations is recorded, or it is in another pid namespace");
}

// Half of what is left under the limit, shared by size with the ranks that may be scanned at the same time.
Bytes Scans::spare_memory(const ProcessWatch& process) const {
  const std::vector<Limits>& limits = watch_.record().tables.limits;
  if (limits.empty() || limits[0].limit <= 0) return Bytes{1} << 40;
  const double own = static_cast<double>(std::max<Bytes>(process.pss(), 1));
  const double used = std::max(own, static_cast<double>(limits[0].used.value_or(0)));
  const double left = static_cast<double>(limits[0].limit) - used;
  return std::max(kLeastSpare, static_cast<Bytes>(left / 2 * own / used));
}

void Scans::start(Task task) {
  ProcessWatch* process = watch_.watch_of(task.process);
  if (process == nullptr || !can_be_scanned(*process)) return;
  wire::ScanRequest request;
  request.set_pid(static_cast<int>(process->facts().pid));
  request.set_ledger(watch_.ledger_path(task.process));
  request.set_memory(spare_memory(*process));
  request.set_stacks(std::min(kMostStacks, watch_.record().processes.at(task.process).budget.stacks / 4));
  const double longest_s = kLongestScanS + kLongestScanSPerByte * static_cast<double>(process->pss());
  try {
    running_ = std::make_unique<Running>(task, request, longest_s);
  } catch (const std::system_error& error) {
    wire::ScanResult failure;
    failure.set_problem(error.what());
    store(task, std::move(failure));
  }
}

void Scans::store(Task task, wire::ScanResult result) {
  read_now_();                                                     // so that each of its stacks has a row
  if (task.at_end) result.set_pause_s(os::now_s() - task.time_s);  // it waits for the whole scan
  answer_.set_pause_s(answer_.pause_s() + result.pause_s());
  if (result.holdings().empty() && !result.problem().empty()) answer_.set_problem(result.problem());
  // One that has ended meanwhile may have been taken apart before its names were read.
  ProcessWatch* process = watch_.watch_of(task.process);
  if (process == nullptr || !can_be_scanned(*process)) return;
  ProcessRecord& record = watch_.record().processes.at(task.process);
  add_scan(record.tables, result, task.time_s, task.at_end, [&](std::uint32_t slot) -> std::optional<UsageKey> {
    try {
      const auto row = process->ledger()->row_of(slot);
      return row ? std::optional(key_of(record.usage.at(*row))) : std::nullopt;
    } catch (const std::out_of_range&) {
      return std::nullopt;  // the next reading finds the damage
    }
  });
  Followed& followed = followed_[task.process];
  followed.is_scanned_at_end |= task.at_end && !result.holdings().empty();
  followed.scanned_age_s = task.time_s - process->facts().start_s;
  followed.pause_s = result.pause_s();
  followed.next_scan_s = os::now_s() + time_to_next_scan(followed.scanned_age_s, followed.pause_s);
}

bool Scans::has_task(const std::function<bool(const Task&)>& fits) const {
  return std::ranges::any_of(queue_, fits) || (running_ && fits(running_->task));
}

void Scans::stop() {
  running_.reset();
  queue_.clear();
  for (const auto& [id, followed] : std::exchange(followed_, {})) {
    ProcessWatch* process = watch_.watch_of(id);
    if (process != nullptr && process->ledger() != nullptr) process->ledger()->tell_of_scan({});
  }
}

}  // namespace memtrace::agent
