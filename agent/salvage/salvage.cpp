#include "agent/salvage/salvage.h"

#include <fcntl.h>

#include <csignal>

#include "agent/ledger/ledger_intake.h"
#include "runtime/layout/rank_folder.h"
#include "share/lib/job/rescue.h"
#include "share/lib/job/spool.h"
#include "share/lib/os/clock.h"
#include "share/lib/protocol/limits.h"

namespace memtrace::agent {
namespace {

// In the order of their starts.
template <typename Visit>
void for_each_ledger(const fs::path& folder, Visit visit) {
  for (const std::string& name : os::names_in(folder)) {
    if (!name.ends_with(layout::kLedgerSuffix)) continue;
    if (auto ledger = LedgerReader::open(os::Descriptor::open(folder / name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK)))
      visit(std::move(*ledger));
  }
}

// Nothing notes the moment of a kill, so the last one that the ledger does note stands for it.
double last_sign_s(const LedgerReader& ledger) {
  const layout::Header& header = ledger.header();
  std::int64_t last_ns = std::max(header.started_ns, std::ranges::max(header.mpi_ns));
  for (const layout::Total& total : header.totals) last_ns = std::max(last_ns, total.peak_at_ns);
  for (const layout::Failure& failure : header.failures) last_ns = std::max(last_ns, failure.at_ns);
  layout::Tick last_birth = 0;
  try {
    ledger.read_records<layout::Stack>(
        0, ledger.count_of<layout::Stack>(),
        [&](std::uint32_t, const layout::Stack& stack) { last_birth = std::max(last_birth, stack.last_birth); });
  } catch (const std::out_of_range&) {
    last_birth = 0;  // the intake finds the damage too, and records it
  }
  return std::min(os::now_s(), std::max(seconds(last_ns), seconds(header.started_ns) + last_birth * layout::kTickS));
}

class RankSalvage {
 public:
  // `died_s` and `death` are for the processes that did not exit.
  RankSalvage(const wire::Launch& launch, double died_s, End death)
      : launch_(launch),
        record_(protocol::history_budget(launch.job().size(), launch.settings().data_limit())),
        died_s_(std::max(died_s, launch.started_s())),
        death_(death) {
    record_.is_bounded = launch.settings().sampling() != static_cast<std::uint32_t>(layout::Sampling::exact);
    record_.facts.start_s = launch.started_s();
  }

  void add(LedgerReader ledger) {
    const layout::Header header = ledger.header();
    const double start_s = std::clamp(seconds(header.started_ns), launch_.started_s(), died_s_);
    const bool exited = header.exit_snapshot.exited != 0;
    const ProcessId id = record_.add_process();
    ProcessRecord& process = record_.processes.at(id);
    process.facts.pid = header.pid;
    process.facts.start_s = start_s;
    process.facts.end_s = exited ? std::max(start_s, last_sign_s(ledger)) : died_s_;
    process.facts.end = exited ? End{EndKind::exit, header.exit_snapshot.status} : death_;
    LedgerIntake intake(record_, process);
    intake.adopt(std::move(ledger));
    intake.read(process.facts.end_s, LedgerIntake::Reading::settled);

    if (const auto before = running_.find({header.pid_namespace, header.pid}); before != running_.end()) {
      record_.processes.at(before->second).end_by_exec(start_s);
      running_.erase(before);
    }
    if (!exited) running_[{header.pid_namespace, header.pid}] = id;
    if (header.pid == launch_.pid()) root_ = id;
    if (header.mpi_ns[0] != 0 && !main_) follow_mpi(id, header);
    if (exited && id != root_ && id != main_) record_.retire(id);
  }

  wire::Update finish() {
    if (!root_) add_root_without_ledger();
    const ProcessFacts& root = record_.processes.at(*root_).facts;
    record_.facts.main_process = main_.value_or(*root_);
    record_.facts.end = root.end;
    record_.facts.end_s = root.end_s;
    for (const auto& [id, process] : record_.processes)
      record_.facts.end_s = std::max(record_.facts.end_s, process.facts.end_s);
    record_.facts.recovered = 0;
    return record_.encode_update(true);
  }

 private:
  void follow_mpi(ProcessId id, const layout::Header& header) {
    main_ = id;
    take_mpi_moments(header, record_.facts);
  }

  void add_root_without_ledger() {
    root_ = record_.add_process();
    ProcessFacts& facts = record_.processes.at(*root_).facts;
    facts.pid = launch_.pid();
    facts.command = fs::path(launch_.job().command(0)).filename();
    facts.start_s = launch_.started_s();
    facts.end_s = died_s_;
    facts.end = death_;
  }

  const wire::Launch& launch_;
  RankRecord record_;
  double died_s_;
  End death_;
  std::map<std::pair<std::uint64_t, std::int32_t>, ProcessId> running_;  // by namespace and pid
  std::optional<ProcessId> root_;
  std::optional<ProcessId> main_;  // that called MPI_Init
};

}  // namespace

void salvage(const std::vector<job::Orphan>& orphans, const fs::path& output) {
  if (orphans.empty()) return;
  double died_s = 0;  // as a rule they died together
  for (const job::Orphan& orphan : orphans)
    for_each_ledger(orphan.folder, [&](const LedgerReader& ledger) { died_s = std::max(died_s, last_sign_s(ledger)); });

  std::vector<wire::FromNode> parts;
  for (const job::Orphan& orphan : orphans) {
    const wire::Launch& launch = orphan.remains.launch();
    RankSalvage rank(launch, died_s,
                     orphan.was_killed_with_group() ? End{EndKind::oom, SIGKILL} : End{EndKind::lost, std::nullopt});
    for_each_ledger(orphan.folder, [&](LedgerReader ledger) { rank.add(std::move(ledger)); });
    parts.push_back(job::part_of(launch, rank.finish()));
  }
  const wire::Launch& first = orphans.front().remains.launch();
  job::write_recovered(job::rescue_folder(output, first.job().key()), first.rank(), parts);
}

}  // namespace memtrace::agent
