// What `memtrace top` shows, as lines of text. Nothing here touches a terminal.
#pragma once

#include "launcher/views/report.h"

namespace memtrace::cli {

struct TopChoices {
  enum class Order { memory, growth, rank };
  Order order = Order::memory;
  std::optional<int> selected;  // the first rank, until one is chosen
  bool has_unicode = true;
};

struct ScreenLine {
  enum Style { plain, heading, selected, alarm };
  std::string text;
  Style style = plain;
};

// It refers to the report.
class TopScreen {
 public:
  explicit TopScreen(const Report& report);

  // The ranks' numbers.
  [[nodiscard]] std::vector<int> in_order(TopChoices::Order order) const;

  // At most `height` lines. They may be wider than `width`, which only says how much to offer.
  [[nodiscard]] std::vector<ScreenLine> lines(const TopChoices& choices, std::size_t width, std::size_t height) const;

 private:
  struct Trend {
    Bytes now = 0;
    double per_s = 0;
  };

  [[nodiscard]] bool runs(const Rank& rank) const;
  [[nodiscard]] std::vector<ScreenLine> summary() const;
  [[nodiscard]] std::vector<ScreenLine> notes_on(int rank) const;
  [[nodiscard]] std::string limit_line() const;
  [[nodiscard]] std::vector<ScreenLine> rank_lines(std::span<const int> ranks, int selected, std::size_t width,
                                                   bool has_unicode) const;
  [[nodiscard]] std::vector<ScreenLine> site_lines(int rank, std::size_t count) const;
  [[nodiscard]] std::vector<ScreenLine> device_lines(int rank) const;
  [[nodiscard]] double growth_per_s(const History& history, double end_s) const;

  const Report& report_;
  double window_s_;  // over which growth is measured
  std::map<int, Trend> trends_;
  std::string replicas_;
};

}  // namespace memtrace::cli
