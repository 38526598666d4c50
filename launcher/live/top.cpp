#include "launcher/live/top.h"

#include <fmt/core.h>
#include <langinfo.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <clocale>
#include <cwchar>
#include <future>

#include "launcher/live/screen.h"
#include "share/lib/os/clock.h"
#include "share/lib/os/files.h"
#include "share/lib/os/log.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/units.h"
#include "share/lib/text/user_error.h"

// Last, and without its macros, which have names such as `move` and `erase`.
#define NCURSES_NOMACROS
#include <curses.h>

namespace memtrace::cli {
namespace {

constexpr int kTickMs = 200;
constexpr double kStaleS = 30;
constexpr double kQuietS = 2;

bool locale_has_unicode() {
  std::setlocale(LC_CTYPE, "");
  return std::string_view(nl_langinfo(CODESET)) == "UTF-8";
}

// Keeps the latest report of a file that is replaced now and then.
class Follower {
 public:
  Follower(fs::path file, const ReportLoader& load)
      : file_(std::move(file)), load_(load), version_(version()), report_(load()), screen_(std::in_place, *report_) {}

  [[nodiscard]] const TopScreen& screen() const { return *screen_; }

  void poll() {
    if (loading_.valid()) {
      if (loading_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) take_loaded();
    } else if (os::now_s() >= next_load_s_ && (version() != version_ || may_have_news())) {
      version_ = version();
      began_s_ = os::now_s();
      loading_ = std::async(std::launch::async, load_);
    }
  }

  [[nodiscard]] std::string news() const {
    if (!problem_.empty()) return problem_;
    if (report_->job.finished) return "The collection has ended.";
    if (report_->oom.aftermath.collection == Collection::dead) return "The job is dead, and memtrace with it.";
    const double age_s = static_cast<double>(std::time(nullptr) - std::get<1>(version_));
    return age_s < kStaleS ? "" : fmt::format("No new data for {}.", text::format_time(age_s));
  }

 private:
  using Version = std::tuple<ino_t, std::time_t, long>;

  [[nodiscard]] Version version() const {
    os::refresh_names_beside(file_);
    struct stat status {};
    stat(file_.c_str(), &status);
    return {status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  }

  // A kill leaves the file as it was. What was rescued, and that the job is dead, show only beside it.
  [[nodiscard]] bool may_have_news() const {
    return !report_->job.finished && report_->oom.aftermath.collection != Collection::dead &&
           os::now_s() > began_s_ + kQuietS;
  }

  void take_loaded() {
    next_load_s_ = os::now_s() + 2 * (os::now_s() - began_s_);  // a third of a core at most: this may be a login node
    try {
      report_ = loading_.get();
      screen_.emplace(*report_);
      problem_.clear();
    } catch (const std::exception& error) {
      problem_ = text::printable(error.what());
    }
  }

  fs::path file_;
  const ReportLoader& load_;
  Version version_;
  std::unique_ptr<Report> report_;
  std::optional<TopScreen> screen_;
  std::future<std::unique_ptr<Report>> loading_;
  double began_s_ = 0;
  double next_load_s_ = 0;
  std::string problem_;
};

// As many characters as fill the width, with spaces after them.
std::wstring fitted(std::string_view text, int width) {
  std::wstring wide;
  while (!text.empty()) {
    std::mbstate_t state{};
    wchar_t character = 0;
    const std::size_t length = std::mbrtowc(&character, text.data(), text.size(), &state);
    const bool is_valid = length >= 1 && length <= text.size();
    if (!is_valid || wcwidth(character) < 0) character = L'?';
    if (wcwidth(character) > width) break;
    width -= wcwidth(character);
    wide += character;
    text.remove_prefix(is_valid ? length : 1);
  }
  return wide + std::wstring(width, L' ');
}

SCREEN* open_screen() {
  // A bundle's ncurses knows only the folder that it was built in. The empty entry stands for that.
  setenv("TERMINFO_DIRS", ":/etc/terminfo:/lib/terminfo:/usr/share/terminfo", 0);
  return newterm(nullptr, stdout, stdin);
}

class Terminal {
 public:
  Terminal() : screen_(open_screen()) {
    if (screen_ == nullptr) throw UserError("this kind of terminal is unknown here", "set TERM, as in `TERM=xterm`");
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    wtimeout(stdscr, kTickMs);
    if (!os::wants_colour(STDOUT_FILENO) || start_color() != OK) return;
    use_default_colors();
    init_pair(1, COLOR_RED, -1);
    alarm_ |= COLOR_PAIR(1);
  }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal() {
    endwin();
    delscreen(screen_);
  }

  void draw(const std::vector<ScreenLine>& lines, const std::string& footer) const {
    werase(stdscr);
    for (int row = 0; row < std::ssize(lines); ++row) put(row, lines[row]);
    put(LINES - 1, {footer, ScreenLine::selected});
    wrefresh(stdscr);
  }

  // Where hang-ups are ignored, as under nohup, no signal says so.
  static bool has_gone() {
    pollfd input{STDIN_FILENO, 0, 0};
    return ::poll(&input, 1, 0) > 0;
  }

 private:
  void put(int row, const ScreenLine& line) const {
    const std::array<attr_t, 4> styles{A_NORMAL, A_BOLD, A_REVERSE, alarm_};
    wattrset(stdscr, static_cast<int>(styles[line.style]));
    mvwaddwstr(stdscr, row, 0, fitted(line.text, COLS).c_str());
  }

  SCREEN* screen_;
  attr_t alarm_ = A_BOLD;
};

void obey(int key, const TopScreen& screen, TopChoices& choices) {
  using enum TopChoices::Order;
  if (key == 'm' || key == 'g' || key == 'r') choices.order = key == 'm' ? memory : key == 'g' ? growth : rank;
  const std::map<int, std::ptrdiff_t> steps{{KEY_DOWN, 1},          {'j', 1},
                                            {KEY_UP, -1},           {'k', -1},
                                            {KEY_NPAGE, LINES / 2}, {KEY_PPAGE, -LINES / 2},
                                            {KEY_END, INT32_MAX},   {KEY_HOME, INT32_MIN}};
  if (!steps.contains(key)) return;
  const std::vector<int> ranks = screen.in_order(choices.order);
  if (ranks.empty()) return;
  const auto at = std::ranges::find(ranks, choices.selected.value_or(-1));
  const std::ptrdiff_t index = at == ranks.end() ? 0 : at - ranks.begin();
  choices.selected = ranks[std::clamp<std::ptrdiff_t>(index + steps.at(key), 0, std::ssize(ranks) - 1)];
}

}  // namespace

void watch_in_terminal(const fs::path& file, const ReportLoader& load) {
  TopChoices choices;
  choices.has_unicode = locale_has_unicode();
  Follower follower(file, load);
  const Terminal terminal;
  for (int key = ERR; key != 'q' && !Terminal::has_gone(); key = wgetch(stdscr)) {
    follower.poll();
    obey(key, follower.screen(), choices);
    const std::string news = follower.news();
    terminal.draw(follower.screen().lines(choices, COLS, std::max(LINES - 1, 0)),
                  news + (news.empty() ? "" : "  ") + "q quit  up/down choose  sort: m memory  g growth  r rank");
  }
}

std::string top_snapshot(const Report& report) {
  constexpr std::size_t kWidth = 100;
  constexpr std::size_t kHeight = 50;
  TopChoices choices;
  choices.has_unicode = locale_has_unicode();
  std::string text;
  for (const ScreenLine& line : TopScreen(report).lines(choices, kWidth, report.all ? INT32_MAX : kHeight))
    text += line.text + "\n";
  return text;
}

}  // namespace memtrace::cli
