// Decides when the job file is next committed. It has no socket and no clock.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

namespace memtrace::aggregator {

class CommitSchedule {
 public:
  // What the file lacks, the least pressing first.
  enum class News : std::uint8_t { none, routine, new_peak, departure, danger };

  // The ranks that have ended, and wait for a commit.
  struct Waiting {
    std::optional<double> since_s;
    std::optional<double> failed_since_s;
    bool is_named = true;  // all of their frames have names
  };

  explicit CommitSchedule(int size) : size_(size) {}

  void hear(News news) { news_ = std::max(news_, news); }
  [[nodiscard]] bool has_news() const { return news_ != News::none; }

  // Infinite while there is no reason to commit.
  [[nodiscard]] double due_s(const Waiting& waiting) const;

  void committed(double now_s, double cost_s);

 private:
  int size_;
  News news_ = News::none;
  double committed_s_ = -1e9;
  double cost_s_ = 0;        // of the last commit that had news
  double usual_cost_s_ = 0;  // the lesser of the last two, as one may have met a stalled disk
};

}  // namespace memtrace::aggregator
