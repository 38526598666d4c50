// The bounded history of one figure: at most kBuckets of (min, max). When they are full, neighbours merge.
// Only changes are kept, so a figure that stands still costs one point.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace memtrace {

class Series {
 public:
  static constexpr int kBuckets = 256;
  static constexpr double kFirstStepS = 0.02;

  // Holds from its bucket up to the next point's.
  struct Point {
    int bucket;
    std::int64_t min;
    std::int64_t max;
    bool operator==(const Point&) const = default;
  };

  Series() = default;
  explicit Series(int buckets) : buckets_(buckets) {}

  // Times are seconds since the rank began. One that is earlier than the last counts as the last.
  void observe(double time_s, std::int64_t value);

  // Adds another series to this one, bucket by bucket.
  void absorb(Series other);

  // With neighbours merged until there are no more than that.
  [[nodiscard]] Series in_buckets(int most) const;

  [[nodiscard]] double step_s() const { return step_s_; }
  [[nodiscard]] std::span<const Point> points() const { return points_; }

  // The points that replace all earlier ones from their first bucket on.
  [[nodiscard]] std::span<const Point> unsent() const { return points().subspan(sent_); }
  void mark_sent() { sent_ = points_.size(); }

 private:
  [[nodiscard]] Point at(int bucket) const;
  void append(const Point& point);
  void merge_neighbours();

  std::vector<Point> points_;
  int buckets_ = kBuckets;
  double step_s_ = kFirstStepS;
  int last_bucket_ = -1;
  std::size_t sent_ = 0;
};

}  // namespace memtrace
