// The bounded history and the statistics of figures that are read again and again, such as a load or a rate.
#pragma once

#include <map>

#include "share/lib/profile/tables.h"

namespace memtrace::agent {

struct GaugeName {
  std::string_view name;
  std::string_view unit;
  std::string_view subject{};
};

class Gauges {
 public:
  explicit Gauges(int buckets) : buckets_(buckets) {}

  // The value holds since the reading before.
  void observe(const GaugeName& name, double now_s, double value);
  // Takes the rate of a counter. One that has been reset goes on from its new value.
  void count(const GaugeName& name, double now_s, double total);

  void write_to(RankTables& tables) const;

 private:
  struct Bucket {
    double min = 0;
    double max = 0;
    double sum = 0;
    double weight = 0;
    void add(const Bucket& other);
  };
  struct Entry {
    Gauge facts;
    double total = 0;
    Bucket whole;
    std::vector<Bucket> buckets;
    std::map<int, std::int64_t> histogram;  // by logarithm
  };

  Entry* entry_of(const GaugeName& name, double now_s, bool& is_new);
  void add(Entry& entry, double now_s, double value);

  std::size_t buckets_;
  double origin_s_ = 0;
  double step_s_ = 0.02;
  std::vector<Entry> entries_;
  std::size_t last_found_ = 0;
};

}  // namespace memtrace::agent
