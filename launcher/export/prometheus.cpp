// Prometheus's text format. All are gauges, since files come and go.
#include <fmt/core.h>

#include "launcher/export/exports.h"
#include "launcher/export/jobs_exports.h"
#include "share/lib/text/printable.h"

namespace memtrace::cli {
namespace {

constexpr std::size_t kMostLeakSeries = 100;
constexpr std::size_t kLongestLabel = 200;

using Labels = std::vector<std::pair<const char*, std::string>>;

class Metric {
 public:
  Metric(const char* name, const char* help) : name_(name), help_(help) {}

  // Two names may come out alike, and a series must not be given twice.
  double& operator[](const Labels& labels) {
    std::string text;
    for (const auto& [name, value] : labels) {
      text += fmt::format("{}{}=\"", text.empty() ? "{" : ",", name);
      for (const char character : plain_text(text::printable(value, kLongestLabel))) {
        if (character == '"' || character == '\\') text += '\\';
        text += character;
      }
      text += '"';
    }
    return series_[text.empty() ? text : text + "}"];
  }

  void write(Sink& sink) const {
    if (series_.empty()) return;
    sink.write(fmt::format("# HELP memtrace_{0} {1}\n# TYPE memtrace_{0} gauge\n", name_, help_));
    for (const auto& [labels, value] : series_) sink.write(fmt::format("memtrace_{}{} {}\n", name_, labels, value));
  }

 private:
  const char* name_;
  const char* help_;
  std::map<std::string, double> series_;
};

void write_accounts(const analysis::ManyJobs& many, Sink& sink) {
  Metric jobs("jobs", "Job files that were read.");
  Metric peak("peak_bytes", "The largest peak on one node.");
  Metric asked("asked_byte_seconds", "Memory that was asked for, times the time that it was held.");
  Metric used("used_byte_seconds", "The peaks of the same jobs, times their time.");
  Metric wasted("wasted_byte_seconds", "What those jobs asked for beyond their peaks, times their time.");
  for (const analysis::Account& account : many.accounts.both) {
    const Labels labels{{"user", *account.user}, {"program", *account.program}};
    for (std::size_t verdict = 0; verdict < account.verdicts.size(); ++verdict)
      jobs[{labels[0], labels[1], {"verdict", analysis::kJobVerdictNames[verdict]}}] +=
          static_cast<double>(account.verdicts[verdict]);
    if (account.peak) peak[labels] = std::max(peak[labels], static_cast<double>(*account.peak));
    if (account.with_request == 0) continue;
    asked[labels] += account.charge.asked;
    used[labels] += account.charge.used;
    wasted[labels] += account.charge.wasted;
  }
  for (const Metric* metric : {&jobs, &peak, &asked, &used, &wasted}) metric->write(sink);
}

Labels labels_of(const analysis::Origin& origin) {
  const analysis::KeptPlace& place = origin.place;
  return {{"kind", place.kind},
          {"function", place.component.empty() ? "" : place.frame().label()},
          {"file", std::string(analysis::file_name(place.file))},
          {"line", place.line == 0 ? "" : std::to_string(place.line)},
          {"label", origin.name().label},
          {"cause", origin.cause}};
}

}  // namespace

void write_prometheus(const analysis::ManyJobs& many, bool every_leak, Sink& sink) {
  write_accounts(many, sink);
  Metric leaked("leaked_bytes", "What a line's leak held, summed over jobs.");
  Metric leaking("leaking_jobs", "Jobs in which a line leaks.");
  for (const analysis::Finding& leak :
       std::span(many.leaks).first(std::min(many.leaks.size(), every_leak ? SIZE_MAX : kMostLeakSeries))) {
    const Labels labels = labels_of(*leak.origin);
    leaked[labels] += static_cast<double>(leak.bytes);
    leaking[labels] += static_cast<double>(leak.jobs.size());
  }
  Metric unreadable("unreadable_files", "Files that could not be read.");
  unreadable[{}] = static_cast<double>(many.unreadable.size());
  for (const Metric* metric : {&leaked, &leaking, &unreadable}) metric->write(sink);
}

}  // namespace memtrace::cli
