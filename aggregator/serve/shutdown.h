// Decides when ended ranks may leave, which of them prints the summary, and when the collection is over.
// It has no socket and no clock. Times leave out any stretch in which the aggregator itself was stopped.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

namespace memtrace::aggregator {

class Shutdown {
 public:
  // `expected` of the job's ranks are to be profiled.
  explicit Shutdown(int size, int expected = 0) : size_(size), expected_(expected == 0 ? size : expected) {}

  // For a rank that will never be heard from.
  void abandon(int rank) { seen_.insert(rank); }

  void heard_from(int rank, double now_s);
  void ended(int rank, bool failed, double now_s);

  // These say which ranks are newly lost. A lost rank that is heard from again is running.
  std::vector<int> lose_silent(double now_s);
  bool lose(int rank, double now_s);

  [[nodiscard]] bool is_over(double now_s) const;

  // Since when the first of the waiting ranks has waited, or the first of those that failed.
  [[nodiscard]] std::optional<double> first_wait_s(bool only_failed) const {
    return only_failed ? first_failed_wait_s_ : first_wait_s_;
  }
  [[nodiscard]] double last_end_s() const { return last_end_s_; }
  [[nodiscard]] bool waits(int rank) const { return waiting_.contains(rank); }

  struct Release {
    int rank;
    bool summarizes;
  };
  // After a commit, the ranks that need wait no longer. `is_named` says whether a rank's frames have their names.
  template <typename IsNamed>
  std::vector<Release> release(double now_s, bool final_commit, IsNamed is_named) {
    std::vector<Release> released;
    for (const auto& [rank, wait] : waiting_) {
      if (final_commit || wait.failed || may_leave(rank, wait, is_named(rank), now_s))
        released.push_back({rank, false});
    }
    choose_summary_rank(released, final_commit);
    for (const Release& release : released) waiting_.erase(release.rank);
    first_wait_s_ = first_failed_wait_s_ = std::nullopt;
    for (const auto& [rank, wait] : waiting_) count_as_waiting(wait);
    return released;
  }

  // As when a container must be started again to read its image.
  void expect_slow_names() { has_slow_names_ = true; }
  // How long after a rank's end its frames are waited for.
  [[nodiscard]] double naming_timeout_s() const;

 private:
  struct Wait {
    double since_s;
    bool failed;
  };

  [[nodiscard]] bool may_leave(int rank, const Wait& wait, bool named, double now_s) const;
  void count_as_waiting(const Wait& wait);
  void choose_summary_rank(std::vector<Release>& released, bool final_commit);

  int size_;
  int expected_;
  std::map<int, double> running_;  // when each was last heard
  std::map<int, Wait> waiting_;
  std::optional<double> first_wait_s_;
  std::optional<double> first_failed_wait_s_;
  std::set<int> seen_;
  double last_end_s_ = 0;
  bool has_slow_names_ = false;
  bool has_summary_rank_ = false;
};

}  // namespace memtrace::aggregator
