#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "launcher/views/jobs_view.h"
#include "launcher/views/phrases.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

using analysis::ManyJobs;
using Cells = std::vector<std::string>;

constexpr std::size_t kJobsRows = 10;

std::string short_name(std::string_view name) { return text::printable(name, 40); }
std::string if_known(const std::optional<Bytes>& bytes) { return bytes ? text::format_size(*bytes) : ""; }
std::string as_option(const std::optional<Bytes>& bytes) { return bytes ? slurm_size(*bytes) : "unknown"; }
std::string change_phrase(Bytes change) { return (change < 0 ? "-" : "+") + text::format_size(std::abs(change)); }

std::string names_phrase(const std::set<std::string>& names) {
  return short_name(*names.begin()) + (names.size() > 1 ? fmt::format(" and {} more", names.size() - 1) : "");
}

std::string hours_phrase(double byte_seconds) {
  const double hours = analysis::gib_hours(byte_seconds);
  if (hours >= 100) return text::format_count(static_cast<std::int64_t>(std::min(hours + 0.5, 0x1p62)));
  return fmt::format("{:.{}f}", hours,
                     hours <= 0 ? 0 : std::min(2 - static_cast<int>(std::floor(std::log10(hours))), 6));
}

// "1 ran out of memory, 3 leaked"
Cells trouble_phrases(const analysis::VerdictCounts& counts) {
  constexpr std::array kWords{"ran out of memory", "leaked", "incomplete"};
  Cells phrases;
  for (std::size_t verdict = 0; verdict < kWords.size(); ++verdict) {
    if (counts[verdict] > 0)
      phrases.push_back(fmt::format("{} {}", text::format_count(counts[verdict]), kWords[verdict]));
  }
  return phrases;
}

class JobsTables {
 public:
  JobsTables(const ManyJobs& many, std::size_t limit) : many_(many), limit_(limit) {}

  std::vector<JobsTable> make() {
    add_findings();
    add_groups();
    add_moves();
    add_accounts();
    add_jobs();
    add("unreadable", "Files that cannot be read", "l", {"error"}, many_.unreadable,
        [](const analysis::JobDigest& file) { return Cells{text::printable(file.error)}; });
    return std::move(tables_);
  }

 private:
  template <typename Items, typename Row>
  void add(const char* id, const char* title, const char* alignment, Cells headings, const Items& items, Row row,
           std::string note = "") {
    if (items.empty()) return;
    TextTable table(alignment);
    table.add(std::move(headings));
    const std::size_t shown = std::min(items.size(), limit_);
    for (std::size_t index = 0; index < shown; ++index) table.add(row(items[index]));
    table.clear_unused_headings();
    tables_.push_back({id, title, std::move(table), items.size() - shown, std::move(note)});
  }

  [[nodiscard]] std::string file_of(std::size_t job) const { return text::printable(many_.jobs[job].file); }
  // Users are named only if there are several.
  [[nodiscard]] std::string if_shared(std::string users) const {
    return many_.accounts.users.size() > 1 ? std::move(users) : "";
  }

  void add_findings() {
    add("deaths", "Out of memory", "rlllll", {"jobs", "kind", "site", "program", "user", "latest"}, many_.deaths,
        [&](const analysis::Finding& death) {
          return Cells{text::format_count(std::ssize(death.jobs)),
                       death.origin->place.kind,
                       origin_words(*death.origin),
                       names_phrase(death.programs),
                       if_shared(names_phrase(death.users)),
                       file_of(death.jobs.front())};
        });
    add("leaks", "Leaks (held: summed over the jobs; rate: on one rank of the median job)", "rrrlllll",
        {"jobs", "held", "rate", "kind", "site", "program", "user", "latest"}, many_.leaks,
        [&](const analysis::Finding& leak) {
          const analysis::Origin& origin = *leak.origin;
          return Cells{text::format_count(std::ssize(leak.jobs)),
                       text::format_size(leak.bytes),
                       pace_phrase(leak.bytes_per_s),
                       origin.cause.empty() ? origin.place.kind : origin.cause,
                       origin_words(origin),
                       names_phrase(leak.programs),
                       if_shared(names_phrase(leak.users)),
                       file_of(leak.jobs.front())};
        });
  }

  static std::string remark_on(const analysis::JobGroup& group) {
    Cells remarks = trouble_phrases(group.verdicts);
    if (group.at_least) remarks.emplace_back("it may need more");
    if (group.recommended_mem_without_leaks && group.recommended_mem_without_leaks < group.recommended_mem)
      remarks.push_back(slurm_size(*group.recommended_mem_without_leaks) + " does for the good runs");
    return fmt::format("{}", fmt::join(remarks, "; "));
  }

  void add_groups() {
    add("groups", "What to ask for (peaks and requests are of one node)", "llllrrrrrrrl",
        {"program", "tags", "array", "user", "jobs", "ranks", "median peak", "largest", "asked", "--mem",
         "--mem-per-cpu", "remark"},
        many_.groups, [&](const analysis::JobGroup& group) {
          const auto [least, most] = group.sizes;
          return Cells{short_name(group.program),
                       text::printable(tags_phrase(group.tags), kLongestName),
                       group.arrays.empty() ? "" : names_phrase(group.arrays),
                       if_shared(short_name(group.user)),
                       text::format_count(std::ssize(group.jobs)),
                       least == most ? std::to_string(most) : fmt::format("{}-{}", least, most),
                       size_phrase(group.median_peak),
                       size_phrase(group.peak),
                       if_known(group.requested),
                       as_option(group.recommended_mem),
                       as_option(group.recommended_mem_per_cpu),
                       remark_on(group)};
        });
  }

  // How the two runs were set up differently.
  static std::string difference_of(const analysis::JobDigest& from, const analysis::JobDigest& to) {
    std::map<std::string, std::string> tags;
    std::ranges::set_difference(to.tags, from.tags, std::inserter(tags, tags.end()));
    const std::string changed = text::printable(tags_phrase(tags), kLongestName);
    return from.size == to.size ? changed : text::counted(to.size, "rank") + (changed.empty() ? "" : ", ") + changed;
  }

  void add_moves() {
    add(
        "moves", "How the peak moved from run to run", "lrrlllll",
        {"program", "by", "to", "most of it", "with", "from", "run"}, many_.moves,
        [&](const analysis::PeakMove& move) {
          const analysis::JobDigest& to = many_.jobs[move.to];
          return Cells{short_name(to.program),
                       change_phrase(move.change),
                       size_phrase(to.peak),
                       move_phrase(move),
                       difference_of(many_.jobs[move.from], to),
                       file_of(move.from),
                       file_of(move.to)};
        },
        "`memtrace diff FROM RUN` compares two of them in full.");
  }

  void add_accounts() {
    const auto row = [](const analysis::Account& account) {
      const analysis::Charge& charge = account.charge;
      return Cells{short_name(account.user ? *account.user : *account.program),
                   text::format_count(account.with_request),
                   hours_phrase(charge.asked),
                   hours_phrase(charge.used),
                   hours_phrase(charge.wasted),
                   charge.asked > 0 ? fmt::format("{:.0f}%", 100 * charge.wasted / charge.asked) : ""};
    };
    const auto charged = [](std::vector<analysis::Account> accounts) {
      std::erase_if(accounts, [](const analysis::Account& account) { return account.with_request == 0; });
      return accounts;
    };
    const analysis::Account& total = many_.accounts.total;
    const std::int64_t others = total.jobs - total.with_request;
    add("users", "Asked against used, in GiB-hours, by user", "lrrrrr",
        {"user", "jobs", "asked", "used", "wasted", "of it"}, charged(many_.accounts.users), row);
    add("programs", "The same, by program", "lrrrrr", {"program", "jobs", "asked", "used", "wasted", "of it"},
        charged(many_.accounts.programs), row,
        "A job uses its peak for all of its time." +
            (others == 0 ? ""
                         : fmt::format(" Left out: {} with no known request, or without every rank.",
                                       text::counted(others, "job"))));
  }

  void add_jobs() {
    std::vector<std::size_t> order(many_.jobs.size());
    std::iota(order.rbegin(), order.rend(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t index) { return many_.jobs[index].verdict; });
    const auto is_unjudged = [](const analysis::JobDigest& job) {
      return job.verdict == analysis::JobVerdict::ok && job.leak_verdict == "too_short";
    };
    const auto unjudged = std::ranges::count_if(many_.jobs, is_unjudged);
    add(
        "jobs", "Jobs (the gravest first, then the latest)", "llllrrrrrl",
        {"file", "verdict", "program", "user", "ranks", "time", "peak", "limit", "--mem", "remark"}, order,
        [&](std::size_t index) {
          const analysis::JobDigest& job = many_.jobs[index];
          const std::string site = job.blamed() == nullptr ? "" : origin_words(*job.blamed());
          return Cells{file_of(index),
                       name_of(job.verdict),
                       short_name(job.program),
                       if_shared(short_name(job.user)),
                       std::to_string(job.size),
                       text::format_time(job.duration_s),
                       size_phrase(job.peak),
                       size_phrase(job.limit),
                       as_option(job.recommended_mem),
                       site + (site.empty() || job.remark.empty() ? "" : "; ") + job.remark};
        },
        unjudged == 0
            ? ""
            : fmt::format("Too short to judge for leaks: {} of those that are ok.", text::format_count(unjudged)));
  }

  const ManyJobs& many_;
  std::size_t limit_;
  std::vector<JobsTable> tables_;
};

}  // namespace

std::string origin_words(const analysis::Origin& origin) {
  const analysis::KeptPlace& place = origin.place;
  if (place.component.empty()) return origin.title;
  const std::string at = place_phrase(place.frame());
  return (origin.title.empty() ? "" : origin.title + ", ") + function_phrase(place.frame()) +
         (at.empty() ? "" : " " + at) +
         (place.space.empty() || place.label.empty() ? "" : " \"" + short_name(place.label) + "\"");
}

std::string move_phrase(const analysis::PeakMove& move) {
  if (move.parts.empty()) return "no one site";
  const auto& [origin, before, after] = move.parts.front();
  return change_phrase(after - before) + " " + origin_words(*origin);
}

std::string tags_phrase(const std::map<std::string, std::string>& tags) {
  std::string text;
  for (const auto& [name, value] : tags) text += fmt::format("{}{}={}", text.empty() ? "" : ", ", name, value);
  return text;
}

std::vector<JobsTable> jobs_tables(const ManyJobs& many, std::size_t limit) { return JobsTables(many, limit).make(); }

std::string jobs_headline(const ManyJobs& many) {
  const analysis::Accounts& accounts = many.accounts;
  std::string text = text::counted(std::ssize(many.jobs), "job");
  if (!many.jobs.empty()) {
    Cells counts = trouble_phrases(accounts.total.verdicts);
    counts.push_back(text::format_count(accounts.total.verdicts.back()) + " ok");
    text += fmt::format(" of {}{}: {}", text::counted(std::ssize(accounts.programs), "program"),
                        accounts.users.size() > 1 ? " and " + text::counted(std::ssize(accounts.users), "user") : "",
                        fmt::join(counts, ", "));
  }
  return text + (many.unreadable.empty()
                     ? "."
                     : fmt::format(". {} cannot be read.", text::counted(std::ssize(many.unreadable), "file")));
}

std::string jobs_text(const ManyJobs& many, bool all) {
  std::string text = jobs_headline(many) + "\n";
  for (const auto& [id, title, table, left_out, note] : jobs_tables(many, all ? SIZE_MAX : kJobsRows)) {
    text += fmt::format("\n{}\n{}", title, table.render(2));
    if (left_out > 0)
      text += fmt::format("  --all shows {} more.\n", text::format_count(static_cast<std::int64_t>(left_out)));
    text += wrapped(note, 2);
  }
  return text;
}

}  // namespace memtrace::cli
