#include "launcher/live/screen.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "aggregator/analysis/overview/resample.h"
#include "aggregator/analysis/peak/replicas.h"
#include "launcher/views/holders_view.h"
#include "launcher/views/phrases.h"
#include "launcher/views/regions_view.h"
#include "launcher/views/views.h"
#include "share/lib/profile/gauge_names.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

constexpr double kRecentS = 30;
constexpr std::size_t kMostSites = 10;
constexpr std::size_t kMostDevices = 4;
constexpr std::size_t kMostGaps = 2;
constexpr std::size_t kMostOwners = 3;

std::vector<ScreenLine> split(const std::string& text, ScreenLine::Style first) {
  std::vector<ScreenLine> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);)
    lines.push_back({line, lines.empty() ? first : ScreenLine::plain});
  return lines;
}

void append(std::vector<ScreenLine>& lines, const std::vector<ScreenLine>& more) {
  lines.insert(lines.end(), more.begin(), more.end());
}

std::string rate_text(double per_s) {
  if (std::abs(per_s) < 1) return "0";
  return fmt::format("{}{}/s", per_s < 0 ? '-' : '+', text::format_size(std::llround(std::abs(per_s))));
}

Bytes held_on_devices(const Rank& rank) {
  Bytes sum = 0;
  for (const auto& [id, process] : rank.shown().processes) {
    for (const DeviceUse& use : process.tables.device_uses) sum += use.live;
  }
  return sum;
}

// Its line, its age, its region, and what holds it.
std::string leak_in_brief(const Report& report, const analysis::Leak& leak) {
  const analysis::Site* site = report.site_of(leak);
  std::vector<std::string> facts;
  if (!leak.site) facts.push_back(owner_phrase(leak.owner.value_or(analysis::NamedOwner())));
  if (site != nullptr) facts.push_back(name_phrase(site->at.label(), 36) + " " + place_phrase(site->at));
  facts.push_back("since " + text::format_time(leak.grounds.since_s));
  if (!leak.region.empty()) facts.push_back("in region " + region_phrase({leak.region.begin(), leak.region.end()}));
  if (std::string held = holder_phrase(leak.holders); !held.empty()) facts.push_back(std::move(held));
  return fmt::format("  {}", fmt::join(facts, ", "));
}

// From zero up to the rank's own peak.
std::string sparkline(const Rank& rank, const analysis::Grid& grid, bool has_unicode) {
  static constexpr std::array kBlocks{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  static constexpr std::array kLetters{"_", ".", ":", "-", "=", "+", "*", "#"};
  const auto cells = analysis::highest_in_cells(rank.tree_pss, grid, rank.facts.end_s);
  const Bytes top = std::max<Bytes>(1, std::ranges::max(cells).value_or(0));
  std::string text;
  for (const auto& cell : cells) {
    const auto step = std::clamp<Bytes>(cell.value_or(0) / (top / std::ssize(kBlocks) + 1), 0, kBlocks.size() - 1);
    text += cell ? (has_unicode ? kBlocks : kLetters)[step] : " ";
  }
  return text;
}

}  // namespace

TopScreen::TopScreen(const Report& report)
    : report_(report), window_s_(std::clamp(report.overview.duration_s / 3, 0.1, kRecentS)) {
  for (const auto& [number, rank] : report.job.ranks) window_s_ = std::max(window_s_, 4 * rank.tree_pss.step_s);
  for (const auto& [number, rank] : report.job.ranks) {
    trends_[number] = {analysis::sample_at(rank.tree_pss, INFINITY).max,
                       runs(rank) ? growth_per_s(rank.tree_pss, rank.facts.end_s) : 0};
  }
  if (const Bytes saving = analysis::find_replicas(report.job, report.sites).saving; saving > 0)
    replicas_ = fmt::format("One copy for each node of the arrays that all ranks repeat would save {}.",
                            text::format_size(saving));
}

bool TopScreen::runs(const Rank& rank) const {
  return rank.facts.end.kind == EndKind::running && report_.oom.aftermath.collection != Collection::dead;
}

// Of the lower envelope, between two buckets that are full, so that a buffer that comes and goes is not growth.
double TopScreen::growth_per_s(const History& history, double end_s) const {
  if (history.samples.empty() || history.step_s <= 0) return 0;
  const double to_s = end_s - history.step_s;
  const double from_s = to_s - std::ceil(window_s_ / history.step_s) * history.step_s;
  return static_cast<double>(analysis::sample_at(history, to_s).min - analysis::sample_at(history, from_s).min) /
         (to_s - from_s);
}

std::vector<int> TopScreen::in_order(TopChoices::Order order) const {
  std::vector<std::pair<double, int>> keyed;
  keyed.reserve(trends_.size());
  for (const auto& [number, trend] : trends_) {
    // Once the job has ended, what the ranks last held says little.
    const Bytes memory = report_.job.finished ? report_.job.ranks.at(number).facts.tree_pss.bytes : trend.now;
    keyed.emplace_back(order == TopChoices::Order::memory   ? -static_cast<double>(memory)
                       : order == TopChoices::Order::growth ? -trend.per_s
                                                            : 0,
                       number);
  }
  std::ranges::sort(keyed);
  std::vector<int> ranks(keyed.size());
  std::ranges::transform(keyed, ranks.begin(), &std::pair<double, int>::second);
  return ranks;
}

// Of the node that will be full first or, if none grows, of the fullest.
std::string TopScreen::limit_line() const {
  std::pair<double, double> worst{INFINITY, INFINITY};
  std::string line;
  for (const analysis::NodeOverview& node : report_.overview.nodes) {
    Trend sum;
    for (const int number : node.ranks) {
      if (!trends_.contains(number) || !runs(report_.job.ranks.at(number))) continue;
      sum.now += trends_.at(number).now;
      sum.per_s += trends_.at(number).per_s;
    }
    const auto room = static_cast<double>(node.limits.limit - std::max(sum.now, node.limits.used.value_or(0)));
    const std::pair urgency(sum.per_s >= 1 ? std::max(room, 0.0) / sum.per_s : INFINITY, room);
    if (node.limits.limit <= 0 || sum.now == 0 || urgency >= worst) continue;
    worst = urgency;
    line = fmt::format("{}: {} of {}, {}", text::printable(node.host), text::format_size(sum.now),
                       limit_phrase(node.limits.limit, node.limits.source),
                       std::isinf(urgency.first)
                           ? "not growing"
                           : fmt::format("full in {} at {}", text::format_time(urgency.first), rate_text(sum.per_s)));
  }
  return line;
}

std::vector<ScreenLine> TopScreen::summary() const {
  const Job& job = report_.job;
  const std::string program =
      job.facts.command.empty() ? "" : text::printable(analysis::file_name(job.facts.command.front()), 40);
  const bool is_dead = report_.oom.aftermath.collection == Collection::dead;
  std::vector<ScreenLine> lines{{fmt::format("{} ({}): {}", program,
                                             job.finished ? "ended"
                                             : is_dead    ? "dead"
                                                          : "running",
                                             headline(report_))}};
  if (const std::string limit = limit_line(); !job.finished && !limit.empty()) lines.push_back({limit});
  const std::string death = oom_verdict_lines(report_);
  for (const std::string& finding : {death.empty() ? failure_line(job) : death, device_fault_lines(report_, 1, 1),
                                     worst_leak_lines(report_), young_rise_lines(report_)}) {
    for (const ScreenLine& line : split(finding, ScreenLine::alarm)) {
      if (!line.text.empty() && !line.text.starts_with("    "))
        lines.push_back({std::string(text::trimmed(line.text)), ScreenLine::alarm});
    }
  }
  if (!report_.leaks.found.empty()) lines.push_back({leak_in_brief(report_, report_.leaks.found.front())});
  std::vector<analysis::JobGap> gaps = report_.leaks.gaps;
  std::erase_if(gaps, [&](const analysis::JobGap& gap) { return gap.kind == GapKind::unfinished && !is_dead; });
  gaps.resize(std::min(gaps.size(), kMostGaps));
  append(lines, split(gap_lines(gaps, 0), ScreenLine::plain));
  if (!replicas_.empty()) lines.push_back({replicas_});
  return lines;
}

// Its region, and what holds its memory beside its sites.
std::vector<ScreenLine> TopScreen::notes_on(int number) const {
  const Rank& rank = report_.job.ranks.at(number);
  std::vector<ScreenLine> lines;
  if (const analysis::RegionPath region = analysis::region_open_at_end(rank.main()); !region.empty())
    lines.push_back(
        {fmt::format("Rank {} {} in region {}.", number, runs(rank) ? "is" : "ended", region_phrase(region))});
  std::vector<std::string> owners;
  for (const auto& [owner, bytes, ranks] : analysis::owners_at_peak(report_.job, {number}, report_.sites)) {
    if (owner.kind != OwnerKind::site && is_needed(owner.kind) && owners.size() < kMostOwners &&
        bytes >= rank.facts.tree_pss.bytes / 20)
      owners.push_back(text::format_size(bytes) + " " + owner_phrase(owner));
  }
  if (!owners.empty()) lines.push_back({fmt::format("Beside its sites, at its peak: {}.", fmt::join(owners, "; "))});
  return lines;
}

std::vector<ScreenLine> TopScreen::rank_lines(std::span<const int> ranks, int selected, std::size_t width,
                                              bool has_unicode) const {
  const auto table_with = [&](std::size_t cells) {
    TextTable table("lrlrrrrll");
    const bool has_devices = !report_.overview.devices.empty();
    table.add({" ", "rank", "host", "memory", "peak", "growth", has_devices ? "on devices" : "", "state", "history"});
    for (const int number : ranks) {
      const Rank& rank = report_.job.ranks.at(number);
      table.add({number == selected ? ">" : " ", std::to_string(number), text::printable(rank.host, 16),
                 text::format_size(trends_.at(number).now), text::format_size(rank.facts.tree_pss.bytes),
                 runs(rank) ? rate_text(trends_.at(number).per_s) : "-",
                 has_devices ? text::format_size(held_on_devices(rank)) : "",
                 rank.facts.end.kind == EndKind::running && !runs(rank) ? "dead" : end_phrase(rank.facts.end),
                 sparkline(rank, {report_.overview.duration_s, cells}, has_unicode)});
    }
    return split(table.render(0), ScreenLine::heading);
  };
  const std::size_t taken = table_with(1).front().text.rfind("history");
  std::vector<ScreenLine> lines = table_with(std::clamp<std::size_t>(width - std::min(width, taken), 8, 60));
  for (std::size_t index = 0; index < ranks.size(); ++index) {
    if (ranks[index] == selected) lines[index + 1].style = ScreenLine::selected;
  }
  return lines;
}

std::vector<ScreenLine> TopScreen::site_lines(int number, std::size_t count) const {
  const Rank& rank = report_.job.ranks.at(number);
  std::map<std::size_t, Bytes> live;
  std::map<std::size_t, double> growth;
  for (const auto& [id, process] : rank.shown().processes) {
    if (process.facts.end.kind != EndKind::running && &process != &rank.main()) continue;
    for (const Usage& usage : process.usage) {
      const auto site = report_.sites.id_of(usage.stack, usage.kind);
      if (site && report_.sites[*site].is_in_bytes()) live[*site] += usage.live;
    }
    for (const auto& [key, history] : process.series) {
      const auto site = key.subject == Subject::stack ? report_.sites.id_of(key.stack, key.kind) : std::nullopt;
      if (site && runs(rank)) growth[*site] += growth_per_s(history, rank.facts.end_s);
    }
  }
  TextTable table("rrllll");
  table.add({"live", "growth", "kind", fmt::format("sites of rank {}", number)});
  for (const auto& [id, bytes] : analysis::largest_shares(live, count)) {
    const analysis::Site& site = report_.sites[id];
    table.add({text::format_size(bytes), growth.contains(id) ? rate_text(growth[id]) : "-",
               kMemoryKindNames[index_of(site.kind)], name_phrase(site.at.label(), 36), place_phrase(site.at),
               origin_phrase(site)});
  }
  return split(table.render(2), ScreenLine::heading);
}

// Those of the rank's node, its own first, after a blank line.
std::vector<ScreenLine> TopScreen::device_lines(int rank) const {
  const std::string& host = report_.job.ranks.at(rank).host;
  std::vector<const analysis::DeviceOverview*> devices;
  for (const analysis::DeviceOverview& device : report_.overview.devices) {
    if (device.host == host) devices.push_back(&device);
  }
  if (devices.empty()) return {};
  std::stable_partition(devices.begin(), devices.end(),
                        [&](const auto* device) { return std::ranges::count(device->ranks, rank) != 0; });
  TextTable table("lrrrrl");
  table.add({"devices of " + text::printable(host, 16), fmt::format("rank {}", rank), "in use", "total", "busy"});
  for (const analysis::DeviceOverview* device : std::span(devices).first(std::min(devices.size(), kMostDevices))) {
    Bytes live = 0;
    for (const analysis::Tenant& tenant : device->tenants) live += tenant.rank == rank ? tenant.live : 0;
    const analysis::Reading* busy = report_.load.find(host, gauge::kDeviceBusy, device->id);
    table.add({text::printable(device->label(), 32), text::format_size(live), size_phrase(device->used),
               size_phrase(device->total), busy == nullptr ? "-" : fmt::format("{:.0f}%", busy->gauge.last),
               text::printable(device->name, 40)});
  }
  std::vector<ScreenLine> lines(1);
  append(lines, split(table.render(2), ScreenLine::heading));
  return lines;
}

std::vector<ScreenLine> TopScreen::lines(const TopChoices& choices, std::size_t width, std::size_t height) const {
  std::vector<ScreenLine> lines =
      report_.job.facts.mode == Mode::system ? split(report_text(report_), ScreenLine::plain) : summary();
  const std::vector<int> ranks = in_order(choices.order);
  if (!ranks.empty() && report_.job.facts.mode != Mode::system) {
    const auto chosen = std::ranges::find(ranks, choices.selected.value_or(-1));
    const std::size_t index = chosen == ranks.end() ? 0 : chosen - ranks.begin();
    const std::vector<ScreenLine> devices = device_lines(ranks[index]);
    const std::vector<ScreenLine> notes = notes_on(ranks[index]);
    // Each table has a blank line and a heading. The ranks get what they need, up to three fifths of the rest.
    const std::size_t room = height - std::min(height, lines.size() + devices.size() + notes.size() + 4);
    const std::size_t shown = std::clamp<std::size_t>(room - std::min(room * 2 / 5, kMostSites), 1, ranks.size());
    const std::size_t first = std::min(index - std::min(index, shown / 2), ranks.size() - shown);
    lines.push_back({shown < ranks.size() ? fmt::format("{} to {} of {}", first + 1, first + shown,
                                                        text::counted(std::ssize(ranks), "rank"))
                                          : ""});
    append(lines, rank_lines(std::span(ranks).subspan(first, shown), ranks[index], width, choices.has_unicode));
    append(lines, devices);
    lines.emplace_back();
    append(lines, site_lines(ranks[index], std::min(kMostSites, room - std::min(room, shown))));
    append(lines, notes);
  }
  lines.resize(std::min(lines.size(), height));
  return lines;
}

}  // namespace memtrace::cli
