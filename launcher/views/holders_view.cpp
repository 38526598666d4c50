#include "launcher/views/holders_view.h"

#include <fmt/core.h>

#include "launcher/views/phrases.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

using HolderState = analysis::Holders::State;

std::string in_backquotes(std::string_view name) { return "`" + text::printable(name, 80) + "`"; }

std::string block_phrase(const analysis::Holder& holder) {
  const HolderLink& link = holder.link;
  std::string what = !holder.type.empty()            ? in_backquotes(holder.type)
                     : link.kind == MemoryKind::heap ? "a block of " + text::format_size(link.size)
                                                     : "a mapping of " + text::format_size(link.size);
  if (!holder.made_at) return what;
  const analysis::NamedFrame& at = holder.made_at->at;
  return at.line != 0 ? what + " made at " + place_phrase(at) : what + " made in " + function_phrase(at);
}

std::string link_phrase(const analysis::Holder& holder) {
  const HolderLink& link = holder.link;
  const std::string name = in_backquotes(link.name);
  const std::string owner = in_backquotes(link.owner);
  const std::string of_owner = link.owner.empty() ? "" : " of " + owner;
  switch (link.link) {
    case LinkKind::block:
      return block_phrase(holder);
    case LinkKind::global:
      return "the global " + name + of_owner;
    case LinkKind::local:
      return (link.name.empty() ? "a local variable" : "the local variable " + name) + of_owner;
    case LinkKind::per_thread:
      return link.name.empty() ? "a thread-local variable" : "the thread-local " + name;
    case LinkKind::registers:
      return "a register" + (link.owner.empty() ? "" : ", in " + owner);
    case LinkKind::object:
      return "a " + name;
    case LinkKind::attribute:
      return "the attribute " + name + " of a " + owner;
    case LinkKind::class_attribute:
      return "the attribute " + name + " of the class " + owner;
    case LinkKind::key:
      return link.name.empty() ? "a " + owner : "the key " + name + " of a " + owner;
    case LinkKind::folded:
      return text::counted(link.count, "more link");
  }
  return "";
}

std::string percent_phrase(double part) { return fmt::format("{:.0f}%", 100 * part); }

std::string state_sentence(const analysis::Holders& holders) {
  if (!holders.has_blocks) {
    return holders.problem.empty() ? "Lost or held is unknown: the scan met none of these blocks."
                                   : fmt::format("Lost or held is unknown: {}.", text::printable(holders.problem));
  }
  const std::string when = holders.at_end ? "at the end" : "at " + text::format_time(holders.time_s);
  if (holders.state == HolderState::lost) return fmt::format("Lost: {}, nothing pointed to these blocks.", when);
  if (holders.state == HolderState::held) return fmt::format("Held {}.", when);
  const std::string parts =
      fmt::format("{}, {} was lost and {} held", when, percent_phrase(holders.lost), percent_phrase(holders.held));
  if (holders.state == HolderState::mixed) return fmt::format("Mixed: {}.", parts);
  return fmt::format("Lost or held is unknown: {}. {}.", parts,
                     holders.problem.empty()
                         ? "The pointers to the rest may be stale, or lie in memory that the scan cannot divide into "
                           "blocks. Run with --exact, and with glibc's allocator"
                         : "The rest cannot be called lost, since " + text::printable(holders.problem));
}

// Null for a block that was not recorded and has no class, or for folded links.
json::Json link_json(const analysis::Holder& holder) {
  const HolderLink& link = holder.link;
  const bool is_of_function = link.link == LinkKind::local || link.link == LinkKind::registers;
  const std::string name = link.link == LinkKind::block                                    ? holder.type
                           : !link.name.empty() || (is_of_function && !link.owner.empty()) ? link.name
                           : link.link == LinkKind::key                                    ? link.owner
                                                                                           : name_of(link.link);
  if (link.link == LinkKind::folded || (link.link == LinkKind::block && name.empty() && !holder.made_at)) return {};
  const bool is_unnamed_key = link.link == LinkKind::key && link.name.empty();
  json::Json object{
      {"link", name_of(is_unnamed_key ? LinkKind::object : link.link)},
      {"name", json::or_null(std::string_view(name))},
      {"owner",
       link.link == LinkKind::block || is_unnamed_key ? json::Json() : json::or_null(std::string_view(link.owner))}};
  object.update(json::of_place(holder.made_at.value_or(analysis::Site())));
  if (!holder.made_at) object.update({{"kind", nullptr}, {"component", nullptr}});
  if (is_of_function) object["function"] = object["owner"];
  object["size"] = json::or_null(link.size);
  object["count"] = link.count;
  return object;
}

}  // namespace

std::string holder_lines(const analysis::Leak& leak) {
  const analysis::Holders& holders = leak.holders;
  if (holders.ranks.empty()) return "";
  std::string sentence = state_sentence(holders);
  if (holders.ranks.size() < leak.ranks.size()) sentence += " That is on " + text::ranks_phrase(holders.ranks) + ".";
  if (!holders.chain.empty())
    sentence += holders.by_chain >= 0.9 ? " By:" : fmt::format(" About {} by:", percent_phrase(holders.by_chain));
  std::string lines = wrapped(sentence, 4);
  for (const analysis::Holder& holder : holders.chain) {
    const bool repeats = holder.link.count > 1 && holder.link.link != LinkKind::folded;
    lines += fmt::format("      <- {}{}\n", link_phrase(holder),
                         repeats ? fmt::format(", {} in a row", text::format_count(holder.link.count)) : "");
  }
  return lines;
}

std::string holder_phrase(const analysis::Holders& holders) {
  const bool has_root = holders.state == HolderState::held && !holders.chain.empty();
  return holders.state_name() + (has_root ? " by " + link_phrase(holders.chain.back()) : "");
}

std::string holders_advice(const Report& report) {
  double pause_s = 0;
  bool would_help = false;
  for (const analysis::Leak& leak : report.leaks.found) {
    pause_s = std::max<double>(pause_s, leak.holders.pause_s);
    const bool is_newer_than_scan = !report.job.finished && !leak.holders.has_blocks && leak.holders.problem.empty();
    would_help |= (leak.holders.ranks.empty() || is_newer_than_scan) && analysis::can_have_holders(leak, report.sites);
  }
  std::string pause = pause_s > 0 ? fmt::format("\n  The longest scan for holders paused its rank for {}.\n",
                                                text::format_time(pause_s))
                                  : "";
  if (!would_help) return pause;
  return pause + fmt::format("\n  To see whether the blocks are lost, or what holds them: {}\n",
                             report.job.finished ? "run again with --holders" : "memtrace ctl holders FILE");
}

std::string holders_text(const Report& report) {
  std::string text;
  for (const analysis::Leak& leak : report.leaks.found) {
    if (leak.holders.ranks.empty()) continue;
    const analysis::NamedFrame& at = report.sites[*leak.site].at;
    text += fmt::format("\n  {}  {}  {}{}\n", function_phrase(at), place_phrase(at), size_phrase(leak.live),
                        report.job.facts.size > 1 ? " on " + text::ranks_phrase(leak.ranks) : "") +
            holder_lines(leak);
  }
  return text;
}

json::Json json::of_holders(const analysis::Holders& holders) {
  Json chain = Json::array();
  std::int64_t skipped = 0;
  for (const analysis::Holder& holder : holders.chain) {
    Json link = link_json(holder);
    if (link.is_null()) {
      skipped += holder.link.count;
      continue;
    }
    link["skipped"] = std::exchange(skipped, 0);
    chain.push_back(std::move(link));
  }
  const auto if_found = [&](auto value) { return holders.has_blocks ? Json(value) : Json(); };
  const Json scan{{"ranks", holders.ranks},
                  {"time_s", if_found(holders.time_s)},
                  {"at_end", if_found(holders.at_end)},
                  {"pause_s", holders.pause_s},
                  {"lost", if_found(holders.lost)},
                  {"held", if_found(holders.held)},
                  {"by_chain", if_found(holders.by_chain)},
                  {"problem", or_null(std::string_view(holders.problem))}};
  return {{"state", or_null(std::string_view(holders.state_name()))},
          {"held_by", chain},
          {"scan", holders.ranks.empty() ? Json() : scan}};
}

}  // namespace memtrace::cli
