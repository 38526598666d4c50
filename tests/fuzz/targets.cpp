#include "targets.h"

#include "agent/account/division.h"
#include "agent/history/stack_history.h"
#include "agent/ledger/device_reading.h"
#include "agent/ledger/os_call_reading.h"
#include "agent/watch/resident_gauge.h"
#include "aggregator/ingest/ingest.h"
#include "aggregator/ingest/names.h"
#include "launcher/views/views.h"
#include "share/lib/proc/load.h"
#include "share/lib/protocol/codec.h"
#include "share/lib/text/node_list.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"
#include "share/lib/text/user_error.h"

namespace memtrace::fuzz {
namespace {

using namespace agent;
using namespace cli;

void require(bool condition) {
  if (!condition) throw std::logic_error("accepted something unsound");
}

template <typename Check>
bool accepts(Check check) {
  try {
    require(check());
    return true;
  } catch (const UserError& error) {
    require(std::string_view(error.what()).find('\x1b') == std::string_view::npos);
    return false;
  }
}

}  // namespace

bool arguments(std::string_view bytes) {
  const bool size =
      accepts([&] { return text::parse_size(bytes) >= 0 && !text::format_size(text::parse_size(bytes)).empty(); });
  const bool time = accepts([&] { return text::parse_time(bytes) >= 0; });
  const bool ranks = accepts([&] { return text::parse_rank_list(bytes).front() >= 0; });
  const bool nodes = accepts([&] { return !text::parse_node_list(bytes).front().starts_with('-'); });
  const bool suppressions = accepts([&] { return analysis::Suppressions().add_file("file", bytes), true; });
  const bool rules = accepts([&] { return analysis::parse_frame_rules("file", bytes), true; });
  require(text::printable(bytes, 16).size() <= 64);
  return size || time || ranks || nodes || suppressions || rules;
}

bool ledger(std::string_view bytes) {
  auto reader = LedgerReader::open(os::Descriptor::holding(bytes));
  if (!reader) return false;
  CallTree tree;
  ProcessRecord record;
  try {
    reader->read(StackRoom(tree), record.usage, true);
    reader->read_marks(record.usage.size(), [&](Mark mark, const std::vector<Level>& levels) {
      LevelHistory().add_mark(record, std::move(mark), levels);
    });
    require(reader->failures(record.usage).size() + reader->large_blocks(record.usage).size() <=
            layout::kFailures + layout::kLargeBlocks + layout::kMaxHotSlots);
    read_devices(*reader, record, 1e9);
    OsCallReading().read(*reader, record.tables, 0, true);
  } catch (const std::out_of_range&) {
    return false;
  }
  for (const Usage& usage : record.usage) require(usage.stack < tree.frames().end_id() && usage.live >= 0);
  StackHistory history(8);
  history.take_levels(record, tree, 1);
  history.observe(record, 1);
  return true;
}

bool proc(std::string_view bytes) {
  require(proc::parse_stat(bytes).value_or(proc::ProcessStat()).resident >= 0 &&
          proc::parse_field(bytes, "VmRSS").value_or(0) >= 0);
  for (const proc::Interface& interface : proc::parse_interfaces(bytes))
    require(interface.received >= 0 && interface.sent >= 0);
  const proc::ProcessStatus status = proc::parse_status(bytes);
  ProcessView view{proc::parse_areas(bytes), {}};
  view.roles = roles_of(view.areas, {});
  const StaticData none;
  view.pages_in = [](std::uint64_t, std::uint64_t, proc::Pages) { return Bytes{0}; };
  view.static_data_of = [&](const proc::Area&) -> const StaticData& { return none; };
  for (const auto& [key, held] : divide(view).account) require(key.owner != OwnerKind::site);
  if (!status.memory) return false;
  const auto reading = ResidentGauge().take(*status.memory, proc::parse_page_totals(bytes));
  require(reading.pss >= 0 && reading.pss <= reading.highest_rss);
  return true;
}

bool stream(std::string_view bytes) {
  const auto message = protocol::parse<wire::FromNode>(bytes);
  if (!message) return false;
  Job job;
  if (aggregator::Ingest(job).apply(*message).verdict != aggregator::Ingest::Verdict::applied) return false;
  aggregator::apply_names(message->names(), job);
  job.facts.size = job.ranks.begin()->first + 1;  // millions of missing ranks would only slow the search
  if (job.facts.size > 1000) return true;
  const Report report(std::move(job), {.ranks = {}, .rules = {}, .criteria = {}, .memory_limit = {}, .all = true});
  const analysis::PeakStory story = analysis::explain_peak(report.job, report.overview, report.sites);
  require(!(report_json(report) + peak_json(report, story) + oom_json(report, "file")).empty());
  const std::string text = report_text(report) + summary_text(report, "file", 1) + leaks_text(report, {true, true}) +
                           peak_text(report, story) + oom_text(report, "file");
  require(text.find('\x1b') == std::string::npos);
  return true;
}

}  // namespace memtrace::fuzz
