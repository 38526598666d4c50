#include "aggregator/analysis/leaks/holders.h"

#include <cmath>
#include <functional>

#include "aggregator/analysis/leaks/leaks.h"
#include "share/lib/profile/scanned_kinds.h"

namespace memtrace::analysis {
namespace {

constexpr double kNearlyAll = 0.9;

// What some scans found of one leak.
struct Findings {
  struct Chain {
    std::vector<HolderLink> links;  // of the stack that has most
    Bytes most = 0;
    double bytes = 0;
  };

  double lost = 0;
  double held = 0;
  double unknown = 0;
  std::map<std::string, Chain> chains;  // by their root
  const Scan* scan = nullptr;

  [[nodiscard]] double total() const { return lost + held + unknown; }
  [[nodiscard]] bool is_held() const { return held >= kNearlyAll * total(); }

  void add_chain(const std::string& root, const Chain& more) {
    Chain& chain = chains[root];
    chain.bytes += more.bytes;
    if (more.most > chain.most) std::tie(chain.links, chain.most) = std::tie(more.links, more.most);
  }

  void add(const ProcessTables& tables, std::int64_t index) {
    const Holding& holding = tables.holdings[index];
    scan = &tables.scans[holding.scan];
    lost += static_cast<double>(holding.lost);
    held += static_cast<double>(holding.held);
    unknown += static_cast<double>(holding.unknown);
    Chain chain{{}, holding.by_chain, static_cast<double>(holding.by_chain)};
    std::ranges::copy_if(tables.holder_links, std::back_inserter(chain.links),
                         [&](const HolderLink& link) { return link.holding == index; });
    if (!chain.links.empty()) add_chain(chain.links.back().name + '\n' + chain.links.back().owner, chain);
  }

  void add(const Findings& more) {
    lost += more.lost;
    held += more.held;
    unknown += more.unknown;
    for (const auto& [root, chain] : more.chains) add_chain(root, chain);
    if (scan == nullptr || (more.scan != nullptr && more.scan->time_s > scan->time_s)) scan = more.scan;
  }
};

// The line may also be called on other paths, for blocks that are no part of the leak.
bool is_on_path(const Job& job, FrameId stack, const Site& site, const NamedStack& path) {
  const auto from_site = [&](const std::vector<NamedFrame>& frames) {
    return std::ranges::find_if(frames, [&](const NamedFrame& frame) { return site.is_at(frame); });
  };
  const std::vector<NamedFrame> frames = name_stack(job, stack).frames;
  return std::mismatch(from_site(path.frames), path.frames.end(), from_site(frames), frames.end(),
                       std::mem_fn(&NamedFrame::is_same_line))
             .first == path.frames.end();
}

Findings findings_in(const Job& job, const Sites& sites, const Leak& leak, const ProcessTables& tables, bool at_end) {
  Findings on_path;
  Findings at_site;
  for (std::int64_t index = 0; index < std::ssize(tables.holdings); ++index) {
    const Holding& holding = tables.holdings[index];
    if (holding.scan < 0 || holding.scan >= std::ssize(tables.scans) || tables.scans[holding.scan].at_end != at_end ||
        sites.id_of(holding.stack, holding.kind) != leak.site)
      continue;
    at_site.add(tables, index);
    if (is_on_path(job, holding.stack, sites[*leak.site], leak.stack)) on_path.add(tables, index);
  }
  return on_path.total() > 0 ? on_path : at_site;
}

// By its end a program may have freed the blocks, or only the container that held them while they piled up.
const Findings& more_telling(const Findings& running, const Findings& ending) {
  if (running.total() <= 0) return ending;
  if (ending.total() < running.total() / 2) return running;
  // The newest few blocks of any leak may still be in use, and are a large part of what an early scan found.
  const bool let_go_of_many = running.held - ending.held > (1 - kNearlyAll) * ending.total();
  return let_go_of_many || (running.is_held() && !ending.is_held()) ? running : ending;
}

// `std::vector`, from `std::vector<double*>::push_back`.
std::string container_of(const Site& site) {
  if (!site.via || !site.via->function.starts_with("std::")) return "";
  const std::string_view function = site.via->function;
  if (function.find(">::") == std::string_view::npos) return "";
  std::string name(function.substr(0, function.find('<')));
  constexpr std::string_view kAbi = "__cxx11::";
  if (const std::size_t at = name.find(kAbi); at != std::string::npos) name.erase(at, kAbi.size());
  return name.find("::_") == std::string::npos ? name : "";
}

Holders::State state_of(double lost, double held) {
  using State = Holders::State;
  if (lost >= kNearlyAll) return State::lost;
  if (held >= kNearlyAll) return State::held;
  return lost + held >= kNearlyAll || std::min(lost, held) > 1 - kNearlyAll ? State::mixed : State::unknown;
}

}  // namespace

std::vector<Pause> without_scans(std::vector<Pause> spans, const std::vector<Scan>& scans) {
  for (const Scan& scan : scans) {
    if (!(scan.pause_s > 0)) continue;
    std::vector<Pause> rest;
    for (const Pause& span : spans) {
      const double resumed_s = scan.time_s + scan.pause_s;
      if (span.from_s < scan.time_s) rest.push_back({span.from_s, std::min<double>(span.to_s, scan.time_s)});
      if (span.to_s > resumed_s) rest.push_back({std::max<double>(span.from_s, resumed_s), span.to_s});
    }
    spans = std::move(rest);
  }
  return spans;
}

double exit_scan_s(const Rank& rank, const Process& process) {
  const auto finalized_s = rank.facts.mpi_at(layout::MpiMoment::finalize_returned);
  for (const Scan& scan : process.tables.scans) {
    const bool is_in_finalize = &process == &rank.main() && finalized_s && *finalized_s > scan.time_s;
    if (scan.at_end && !is_in_finalize) return scan.time_s;
  }
  return INFINITY;
}

bool can_have_holders(const Leak& leak, const Sites& sites) {
  if (!leak.site) return false;
  // A View on the host has those of the heap block under it.
  const FrameworkName& named = sites[*leak.site].named;
  return named.empty() ? is_scanned(sites[*leak.site].kind) : !named.is_on_device();
}

Holders find_holders(const Job& job, const Sites& sites, const Leak& leak) {
  Holders holders;
  if (!can_have_holders(leak, sites)) return holders;
  Findings all;
  for (const int rank : leak.ranks) {
    for (const auto& [id, process] : job.ranks.at(rank).processes) {
      const ProcessTables& tables = process.tables;
      if (tables.scans.empty()) continue;
      if (holders.ranks.empty() || holders.ranks.back() != rank) holders.ranks.push_back(rank);
      for (const Scan& scan : tables.scans) holders.pause_s = std::max<double>(holders.pause_s, scan.pause_s);
      const Findings running = findings_in(job, sites, leak, tables, false);
      const Findings ending = findings_in(job, sites, leak, tables, true);
      const Findings& chosen = more_telling(running, ending);
      all.add(chosen);
      const Scan& scan = chosen.scan != nullptr ? *chosen.scan : tables.scans.back();
      if (!scan.problem.empty()) holders.problem = scan.problem;
    }
  }
  if (all.scan == nullptr || all.total() <= 0) return holders;
  holders.has_blocks = true;
  holders.time_s = all.scan->time_s;
  holders.at_end = all.scan->at_end;
  holders.lost = all.lost / all.total();
  holders.held = all.held / all.total();
  holders.state = state_of(holders.lost, holders.held);
  if (holders.state == Holders::State::lost || holders.held <= 1 - kNearlyAll || all.chains.empty()) return holders;

  const Findings::Chain& chain =
      std::ranges::max_element(all.chains, {}, [](const auto& entry) { return entry.second.bytes; })->second;
  holders.by_chain = chain.bytes / all.total();
  for (const HolderLink& link : chain.links) {
    Holder& holder = holders.chain.emplace_back(Holder{link});
    if (link.link != LinkKind::block) continue;
    if (link.stack != kRootFrame) holder.made_at = sites.site_of(link.stack, link.kind);
    holder.type = link.owner.empty() && holder.made_at ? container_of(*holder.made_at) : link.owner;
  }
  return holders;
}

}  // namespace memtrace::analysis
