#include "share/lib/profile/series.h"

#include <algorithm>

namespace memtrace {

void Series::observe(double time_s, std::int64_t value) {
  while (time_s >= step_s_ * buckets_) merge_neighbours();
  const int bucket = std::max({0, last_bucket_, static_cast<int>(std::max(time_s, 0.0) / step_s_)});
  Point point{bucket, value, value};
  if (bucket == last_bucket_) {
    const Point& last = points_.back();
    if (value >= last.min && value <= last.max) return;
    point = {bucket, std::min(last.min, value), std::max(last.max, value)};
    if (last.bucket == bucket) {
      points_.pop_back();
      sent_ = std::min(sent_, points_.size());
    }
    points_.push_back(point);
  } else {
    append(point);
  }
  last_bucket_ = bucket;
}

void Series::absorb(Series other) {
  while (other.step_s_ < step_s_) other.merge_neighbours();
  while (step_s_ < other.step_s_) merge_neighbours();
  if (other.points_.empty()) return;
  const Series mine = *this;
  const int first = std::min(other.points_.front().bucket, points_.empty() ? kBuckets : points_.front().bucket);
  points_.clear();
  sent_ = 0;
  last_bucket_ = std::max(last_bucket_, other.last_bucket_);
  for (int bucket = first; bucket <= last_bucket_; ++bucket) {
    const Point a = mine.at(bucket);
    const Point b = other.at(bucket);
    append({bucket, a.min + b.min, a.max + b.max});
  }
}

Series Series::in_buckets(int most) const {
  Series coarse = *this;
  while (coarse.last_bucket_ >= most) coarse.merge_neighbours();
  return coarse;
}

Series::Point Series::at(int bucket) const {
  const auto after = std::ranges::upper_bound(points_, bucket, {}, &Point::bucket);
  return after == points_.begin() ? Point{bucket, 0, 0} : *(after - 1);
}

void Series::append(const Point& point) {
  if (points_.empty() || points_.back().min != point.min || points_.back().max != point.max) points_.push_back(point);
}

void Series::merge_neighbours() {
  step_s_ *= 2;
  if (points_.empty()) return;
  const Series fine = *this;
  const int first = points_.front().bucket;
  points_.clear();
  sent_ = 0;
  last_bucket_ /= 2;
  for (int bucket = first / 2; bucket <= last_bucket_; ++bucket) {
    const Point a = fine.at(std::max(first, bucket * 2));
    const Point b = fine.at(bucket * 2 + 1);
    append({bucket, std::min(a.min, b.min), std::max(a.max, b.max)});
  }
}

}  // namespace memtrace
