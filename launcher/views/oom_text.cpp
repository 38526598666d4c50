#include <fmt/core.h>

#include <algorithm>

#include "launcher/views/frameworks_view.h"
#include "launcher/views/phrases.h"
#include "launcher/views/views.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

using Evidence = analysis::Oom::Evidence;
using Verdict = analysis::Oom::Verdict;

constexpr std::size_t kOomRows = 5;
constexpr std::size_t kFailureFrames = 6;

std::string requested_phrase(const Failure& failure) {
  return failure.size < 0x1p62 ? text::format_size(static_cast<Bytes>(failure.size))
                               : fmt::format("{:.3g} bytes", failure.size);
}

std::string who(const Report& report) {
  const analysis::Oom& oom = report.oom;
  const Rank& rank = report.job.ranks.at(*oom.rank);
  const std::string name =
      report.job.facts.size == 1 ? "the program" : fmt::format("rank {} on {}", *oom.rank, text::printable(rank.host));
  return oom.process == &rank.main()
             ? name
             : fmt::format("{}, a process of {},", text::printable(oom.process->facts.command), name);
}

std::string limit_of(const analysis::Oom& oom) {
  return oom.limit ? limit_phrase(*oom.limit, oom.limit_source) : "an unknown limit";
}

std::string device_sentence(const Report& report) {
  const analysis::Oom& oom = report.oom;
  const Failure& failure = *oom.fatal->failure;
  const std::string_view via = oom.fatal->site.via ? oom.fatal->site.via->function : "";
  const std::string call = text::printable(via.starts_with("cuda") ? via : failure.call);
  const std::string start = failure.size > 0
                                ? fmt::format("{} asked {} for {}", who(report), call, requested_phrase(failure))
                                : fmt::format("{} called {}", who(report), call);
  if (failure.call == analysis::kTorchComponent)
    return fmt::format("{} after {}, and was refused.", start, text::format_time(failure.time_s));
  const std::string state =
      failure.device_free
          ? fmt::format(", with {} of {} free,", text::format_size(*failure.device_free), size_phrase(oom.limit))
      : oom.limit ? fmt::format(", which has {},", text::format_size(*oom.limit))
                  : "";
  return fmt::format("{} after {}, and {}{} refused (error {}).", start, text::format_time(failure.time_s),
                     oom.device == nullptr ? "the driver" : text::printable(oom.device->label()), state, failure.error);
}

std::string overflow_sentence(const Report& report) {
  const analysis::Oom& oom = report.oom;
  const Failure& failure = *oom.fatal->failure;
  const bool is_main = failure.call == layout::kMainStack;
  const std::string start = fmt::format("{} overflowed the stack of {} after {}", who(report),
                                        is_main ? "its main thread" : "a thread", text::format_time(failure.time_s));
  if (!oom.limit) return fmt::format("{}, at a depth of {}.", start, size_phrase(oom.used));
  return fmt::format("{}. It needed {}, and {} is {}.", start,
                     oom.used > *oom.limit + *oom.limit / 10 ? "at least " + size_phrase(oom.used) : "more",
                     is_main ? "its ulimit -s" : "that thread's stack", text::format_size(*oom.limit));
}

std::string remedy_for_overflow(const Report& report) {
  const Failure& failure = *report.oom.fatal->failure;
  const analysis::NamedStack stack = analysis::name_stack(report.job, failure.stack);
  const char* raise = failure.call == layout::kMainStack
                          ? "ulimit -s (and OMP_STACKSIZE, for OpenMP's other threads)"
                          : "OMP_STACKSIZE for OpenMP's threads, and ulimit -s or pthread_attr_setstacksize for others";
  if (stack.cut)
    return fmt::format("The calls nest very deep: look for recursion that does not end, or raise {}.", raise);
  return fmt::format(
      "Raise {}, or move large local arrays to the heap: in Fortran, make them allocatable, or build with "
      "-fno-stack-arrays or -heap-arrays.",
      raise);
}

std::string danger_phrase(const Report& report) {
  const Danger& danger = report.oom.stand->danger;
  const std::string rate =
      danger.bytes_per_s < 1 << 20
          ? ""
          : fmt::format(", and that grew by {}/s", text::format_size(static_cast<Bytes>(danger.bytes_per_s)));
  return fmt::format("{} was in use under {}{}", text::format_size(danger.used),
                     limit_phrase(danger.limit, danger.source), rate);
}

std::string stand_host(const Report& report) {
  return text::printable(report.job.ranks.at(report.oom.stand->rank).host);
}

// Of an end that memtrace did not live to see.
std::string stand_sentence(const Report& report) {
  const analysis::Oom& oom = report.oom;
  const std::string when = text::format_time(report.job.ranks.at(*oom.rank).facts.end_s);
  const std::string most = oom.ranks_counted.size() > 1 ? fmt::format(" Rank {} grew most.", *oom.rank) : "";
  if (oom.evidence == Evidence::group_kill) {
    return fmt::format(
        "the kernel killed the job's whole control group on {}, and memtrace with it, after {}, under {}.{}",
        stand_host(report), when, limit_of(oom), most);
  }
  return fmt::format("the data stops at the limit on {} after {}: {}.{}", stand_host(report), when,
                     danger_phrase(report), most);
}

std::string cause_sentence(const Report& report) {
  const analysis::Oom& oom = report.oom;
  if (oom.evidence == Evidence::overflow) return overflow_sentence(report);
  if (oom.evidence == Evidence::group_kill || oom.evidence == Evidence::stops_at_limit) return stand_sentence(report);
  if (oom.evidence == Evidence::refused) {
    const Failure& failure = *oom.fatal->failure;
    if (is_on_device(failure.kind) && !oom.fatal->is_absurd) return device_sentence(report);
    const char* what = failure.call == "pthread_create" ? "for a stack of"
                       : failure.call == "mprotect"     ? "to change"
                                                        : "for";
    const std::string start = fmt::format("{} asked {} {} {} after {}", who(report), text::printable(failure.call),
                                          what, requested_phrase(failure), text::format_time(failure.time_s));
    return start + (oom.fatal->is_absurd ? ", which no machine has."
                                         : fmt::format(", and was refused under {}.", limit_of(oom)));
  }
  const std::string when = text::format_time(oom.process->facts.end_s);
  if (oom.evidence == Evidence::slurms_word) {
    return fmt::format("Slurm says so. {} was last seen after {}, when the job had had {} there, under {}.",
                       report.job.facts.size == 1 ? "The program" : "R" + who(report).substr(1), when,
                       size_phrase(oom.used), limit_of(oom));
  }
  if (oom.evidence == Evidence::bus_error)
    return fmt::format("{} died of SIGBUS after {}, having filled {}.", who(report), when, limit_of(oom));
  return fmt::format("the kernel killed {} after {}, under {}. The job had {} there.", who(report), when, limit_of(oom),
                     size_phrase(oom.used));
}

std::string unfinished_sentence(const Report& report) {
  const analysis::Oom& oom = report.oom;
  const std::string danger =
      oom.stand ? fmt::format(" On {}, {}.", stand_host(report), danger_phrase(report)) : std::string();
  if (oom.aftermath.collection == Collection::running) {
    return "Unknown: the job is still running, and no rank has failed." + danger +
           (oom.stand ? " `memtrace leaks` shows what grows." : "");
  }
  if (oom.aftermath.collection == Collection::dead) {
    return fmt::format(
        "Unknown: the job is dead, and memtrace was killed with it. Its data stops after {}, and shows no node at its "
        "limit then.{}",
        text::format_time(report.overview.duration_s), danger);
  }
  return "Unknown: no rank has failed in this data. The job is still running, or memtrace was killed with it: ask "
         "where the job wrote the file." +
         danger;
}

// What the verdict rests on, beyond the file.
std::string aftermath_lines(const Report& report) {
  const analysis::Oom& oom = report.oom;
  const analysis::Aftermath& aftermath = oom.aftermath;
  std::string words;
  if (oom.ran_out() && !oom.is_certain && oom.evidence == Evidence::stops_at_limit) {
    words = aftermath.collection == Collection::unknown
                ? "That is inferred, and holds only if the job is no longer running. "
                : "That is inferred: memtrace was killed there too, and saw no more. ";
  }
  if (!aftermath.slurm_state.empty()) {
    words += fmt::format("In Slurm the {} is {}.", aftermath.state_of_step ? "step" : "job",
                         text::printable(aftermath.slurm_state, 40));
  }
  return words.empty() ? "" : wrapped(text::trimmed(words), 2);
}

std::string doubt_sentence(const Report& report) {
  const analysis::Oom& oom = report.oom;
  if (oom.evidence == Evidence::no_failure) return "No out-of-memory death: no rank failed.";
  if (oom.evidence == Evidence::unfinished) return unfinished_sentence(report);
  if (oom.evidence == Evidence::ranks_missing)
    return "Unknown: no rank has failed in this data, but some ranks are missing from it.";
  if (oom.evidence == Evidence::other_failure)
    return fmt::format(
        "No out-of-memory death: {} failed, but no allocation had just been refused, and the kernel did not kill it.",
        who(report));
  const std::string use = fmt::format("The job had {} there, under {}.", size_phrase(oom.used), limit_of(oom));
  if (oom.evidence == Evidence::kill_no_counter) {
    return fmt::format(
        "Unknown: {} was killed or lost, and the kernel's count of OOM kills could not be read afterwards. {} Look in "
        "dmesg, or at the job's state in sacct.",
        who(report), use);
  }
  return fmt::format("{}: {} was killed, but the kernel counted no OOM kill. {} {}",
                     oom.verdict == Verdict::none ? "No out-of-memory death" : "Unknown", who(report), use,
                     oom.verdict == Verdict::none
                         ? "Look for a time limit, scancel or a kill by hand."
                         : "That is near the limit, so a scheduler or a daemon may have killed it for its memory.");
}

std::string next_step(const Report& report) {
  const analysis::Oom& oom = report.oom;
  if (oom.verdict == Verdict::stack) return remedy_for_overflow(report);
  if (std::string remedy = cache_remedy(report); !remedy.empty()) return remedy;
  if (oom.fatal && oom.fatal->failure->call == "pthread_create") {
    return "Each thread keeps its whole stack mapped until it is joined. Join or detach those that have ended, start "
           "fewer, or make their stacks smaller (ulimit -s, OMP_STACKSIZE).";
  }
  if (oom.fatal && oom.fatal->is_absurd) {
    return "That size is a bug: a negative number, an overflow, or a value that was never set. Build with "
           "-fsanitize=address,undefined (AddressSanitizer) to find where it comes from.";
  }
  if (oom.verdict == Verdict::other_process && oom.device != nullptr)
    return "Choose another device, ask the scheduler for one of your own, or end that process.";
  if (oom.verdict == Verdict::device && report.leaks.found.empty())
    return "Shrink the sites above, or put fewer ranks on each device. A framework's cache counts under the line that "
           "made it grow.";
  if (oom.verdict == Verdict::host_pinned && report.leaks.found.empty())
    return "Pinned memory is the host's, and cannot be swapped. Pin less or reuse it, and check ulimit -l and the "
           "job's memory limit.";
  if (oom.verdict == Verdict::other_process)
    return "Ask for the node alone (--exclusive), or for memory that is enforced (--mem), or end that process.";
  if (oom.limit_source == LimitSource::max_map_count)
    return "Map fewer, larger pieces, or ask an administrator to raise vm.max_map_count.";
  if (oom.limit_source == LimitSource::dev_shm)
    return "Make the shared windows smaller, clear old files out of /dev/shm, or have it enlarged (in Docker, "
           "--shm-size).";
  if (!report.leaks.found.empty())
    return "Memory kept growing, so more of it would only delay this. `memtrace leaks` names the line.";
  if (!report.leaks.too_young.empty() && !oom.is_at_rlimit())
    return "Memory was rising, too briefly to tell a leak from a need. `memtrace leaks` shows where. Ask for more "
           "memory, or shrink that.";
  if (oom.is_at_rlimit())
    return "Raise the ulimit, which counts memory that is never touched too, or shrink the sites above.";
  return "Ask for more memory, run fewer ranks on each node, or shrink the sites above. `memtrace predict` tells how "
         "much a size needs.";
}

std::string account_section(const Report& report) {
  const analysis::Oom& oom = report.oom;
  TextTable components("rl");
  for (const auto& [component, bytes] : oom.components) {
    if (report.all || components.rows() < kOomRows)
      components.add({text::format_size(bytes), text::printable(component)});
  }
  if (oom.unaccounted)
    components.add({text::format_size(*oom.unaccounted), "used on the device beyond any call that was seen"});
  if (oom.verdict != Verdict::device && oom.device == nullptr)
    components.add({text::format_size(oom.own), "memtrace itself"});
  const auto few = [&](std::vector<analysis::Share> shares) {
    shares.resize(report.all ? shares.size() : std::min(shares.size(), kOomRows));
    return shares;
  };
  std::string text =
      fmt::format("\nWhat {} had asked for, by component\n{}",
                  report.job.facts.size == 1 ? "it" : text::ranks_phrase(oom.ranks_counted), components.render(2));
  if (!oom.sites.empty()) text += "\nBy site\n" + share_lines(report.sites, few(oom.sites), 2);
  if (!oom.owners.empty()) {
    const std::size_t rows = report.all ? oom.owners.size() : std::min(oom.owners.size(), kOomRows);
    text += "\nWhat was resident at the peak\n" + owner_lines(std::span(oom.owners).first(rows), 2);
  }
  if (!oom.recent_growth.empty())
    text += fmt::format("\nWhat grew in the last {}\n{}", text::format_time(oom.recent_s),
                        share_lines(report.sites, few(oom.recent_growth), 2, "+"));
  TextTable outsiders("rl");
  for (const Neighbour& each : oom.outsiders) {
    if (report.all || outsiders.rows() < kOomRows)
      outsiders.add(
          {text::format_size(each.anonymous), fmt::format("{} (pid {})", text::printable(each.command), each.pid)});
  }
  return text + (oom.outsiders.empty() ? "" : "\nOther processes under the same limit\n" + outsiders.render(2));
}

std::string cann_section(const Report& report) {
  const analysis::Oom& oom = report.oom;
  if (!oom.fatal || !(oom.fatal->failure->call.starts_with("acl") || oom.fatal->failure->call.starts_with("hi_mpi")))
    return "";
  std::vector<DriverComponent> parts = oom.process->tables.driver_components;
  std::ranges::stable_sort(parts, std::greater(), &DriverComponent::bytes);
  TextTable table("rl");
  for (const DriverComponent& part : parts) {
    if (report.all || table.rows() < kOomRows) table.add({text::format_size(part.bytes), text::printable(part.name)});
  }
  return (parts.empty() ? "" : "\nBy CANN's own count of its components on the device\n" + table.render(2)) + "\n" +
         wrapped("To cross-check, look in CANN's logs for mem_stats (by component) and DEV_PROC_MEM (by process).", 0);
}

std::string survived_section(const Report& report) {
  const analysis::Oom& oom = report.oom;
  if (oom.survived.empty()) return "";
  TextTable table("rrllll");
  bool any_absurd = false;
  for (const analysis::FailedAllocation& failed : oom.survived) {
    any_absurd |= failed.is_absurd;
    if (!report.all && table.rows() == kOomRows) continue;
    table.add({text::format_time(failed.failure->time_s), requested_phrase(*failed.failure),
               text::printable(failed.failure->call), fmt::format("rank {}", failed.rank),
               function_phrase(failed.site.at), place_phrase(failed.site.at)});
  }
  return fmt::format("\nNote: {} failed, and the program went on\n{}{}",
                     text::counted(oom.failures - (oom.fatal ? 1 : 0), "allocation"), table.render(2),
                     any_absurd ? "  A size that no machine has suggests a bug. AddressSanitizer can find it.\n" : "");
}

std::string verdict_lines(const Report& report, std::size_t frames) {
  const analysis::Oom& oom = report.oom;
  static const std::map<Verdict, const char*> kWhat{
      {Verdict::host_heap, "host heap"},       {Verdict::host_pinned, "pinned host memory"},
      {Verdict::host_mapped, "host mappings"}, {Verdict::stack, "stack"},
      {Verdict::device, "device memory"},      {Verdict::other_process, "taken by another process"}};
  const char* what = kWhat.at(oom.verdict);
  std::string text = wrapped(
      fmt::format("Out of memory ({}){}: {}", what, oom.is_certain ? "" : ", most likely", cause_sentence(report)), 2);
  if (oom.verdict == Verdict::other_process && oom.outsiders.empty())
    return text +
           fmt::format("    Processes that cannot be seen from here held about {}.\n", size_phrase(oom.unaccounted));
  if (oom.verdict == Verdict::other_process) {
    const Neighbour& taker = oom.outsiders.front();
    return text + fmt::format("    {} (pid {}), which is not part of the job, held {}.\n",
                              text::printable(taker.command), taker.pid, text::format_size(taker.anonymous));
  }
  if (!oom.fatal && !oom.owners.empty()) return text + owner_lines(std::span(oom.owners).first(1), 4);
  if (!oom.fatal)
    return text + share_lines(report.sites, {oom.sites.begin(), oom.sites.begin() + (oom.sites.empty() ? 0 : 1)}, 4);
  TextTable table("ll");
  add_call_path(table, analysis::name_stack(report.job, oom.fatal->failure->stack), oom.fatal->site, frames);
  return text + table.render(4);
}

std::string inquest_lines(const Report& report, const std::string& file) {
  const analysis::Oom& oom = report.oom;
  std::string text = aftermath_lines(report);
  if (!oom.ended_by_launcher.empty())
    text += fmt::format("  The launcher then ended {}.\n", text::ranks_phrase(oom.ended_by_launcher));
  if (oom.rank && oom.verdict != Verdict::none && oom.verdict != Verdict::stack)
    text += account_section(report) + cann_section(report);
  text += survived_section(report);
  if (oom.ran_out()) text += "\n" + wrapped("Next: " + next_step(report), 0);
  const std::string recovery = recovery_lines(hosts_to_recover(report.job, oom.aftermath.collection), file);
  if (!recovery.empty()) text += "\n" + recovery;
  return text;
}

}  // namespace

std::string oom_verdict_lines(const Report& report) {
  return report.oom.ran_out() ? verdict_lines(report, 2) + death_terms_lines(report) : "";
}

std::string oom_explanation(const Report& report, const std::string& file) {
  return (report.oom.ran_out() ? "" : wrapped(doubt_sentence(report), 0)) + inquest_lines(report, file);
}

std::string oom_text(const Report& report, const std::string& file) {
  const analysis::Oom& oom = report.oom;
  std::string text = oom.ran_out()
                         ? verdict_lines(report, report.all ? SIZE_MAX : kFailureFrames) + death_terms_lines(report)
                         : wrapped(doubt_sentence(report), 0) + failure_line(report.job);
  if (oom.ran_out()) text.erase(0, 2);
  text += inquest_lines(report, file);
  std::vector<std::string> warnings = report.overview.warnings;
  if (oom.evidence == Evidence::unfinished || oom.aftermath.collection == Collection::dead)
    std::erase(warnings, analysis::unfinished_warning(report.overview));
  return text + warning_lines(warnings);
}

}  // namespace memtrace::cli
