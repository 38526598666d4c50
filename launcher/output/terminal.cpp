#include "launcher/output/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <sstream>

#include "share/lib/os/log.h"

namespace memtrace::cli {
namespace {

constexpr const char* kWipeLine = "\r\033[K";

constexpr int kRed = 31;
constexpr int kGreen = 32;
constexpr int kYellow = 33;

struct Highlight {
  std::string_view opening;
  int colour;
};
constexpr std::array kHighlights{
    Highlight{"Leak", kRed},       Highlight{"Growth", kRed},          Highlight{"Out of", kRed},
    Highlight{"Regression", kRed}, Highlight{"Bad copy", kRed},        Highlight{"FAULT", kRed},
    Highlight{"No leak", kGreen},  Highlight{"No regression", kGreen}, Highlight{"No out-of-memory death", kGreen},
    Highlight{"ok", kGreen},       Highlight{"Warning", kYellow},      Highlight{"Too short", kYellow},
    Highlight{"Unknown", kYellow}, Highlight{"note", kYellow}};

std::string coloured_line(const std::string& line) {
  // Deeper lines begin with names from the user's program.
  if (line.starts_with("    ")) return line;
  const std::size_t start = std::min(line.find_first_not_of(" .0123456789"), line.size());
  const std::string_view rest = std::string_view(line).substr(start);
  for (const auto& [opening, colour] : kHighlights) {
    if (!rest.starts_with(opening) || rest.find_first_of(" :,.", opening.size()) != opening.size()) continue;
    const std::size_t length = std::min({rest.find_first_of(":,"), rest.find("  "), rest.size()});
    return fmt::format("{}\033[1;{}m{}\033[m{}", line.substr(0, start), colour, rest.substr(0, length),
                       rest.substr(length));
  }
  return line;
}

}  // namespace

// Only in the foreground, where no prompt is in the way.
Progress::Progress(std::string doing)
    : doing_(std::move(doing)), is_shown_(os::is_terminal(STDERR_FILENO) && tcgetpgrp(STDERR_FILENO) == getpgrp()) {
  if (is_shown_) fmt::print(stderr, "{}{}...", kWipeLine, doing_);
}

Progress::~Progress() {
  if (is_shown_) std::fputs(kWipeLine, stderr);
}

void Progress::reach(std::size_t done, std::size_t total) {
  const std::size_t percent = 100 * done / std::max<std::size_t>(total, 1);
  if (!is_shown_ || percent == percent_) return;
  percent_ = percent;
  fmt::print(stderr, "{}{}: {}%", kWipeLine, doing_, percent);
}

std::string with_colour(const std::string& report) {
  std::string text;
  std::istringstream lines(report);
  for (std::string line; std::getline(lines, line);) text += coloured_line(line) + "\n";
  return text;
}

}  // namespace memtrace::cli
