// Gets each address named once per job, by the node that first reported it.
#pragma once

#include <deque>

#include "aggregator/model/job.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::aggregator {

wire::NameRequest request_names(const Job& job, const std::deque<LocationId>& locations);
void apply_names(const wire::Names& names, Job& job);

// The locations in modules that no node has looked up.
std::deque<LocationId> unnamed_locations(const Job& job);
// Those too whose module lacked names or lines.
std::deque<LocationId> poorly_named_locations(const Job& job);

// What one node has yet to name.
class NameQueue {
 public:
  // Takes on the job's locations from `first` on.
  void add(const Job& job, LocationId first);

  [[nodiscard]] bool empty() const { return waiting_.empty(); }
  [[nodiscard]] wire::NameRequest request(const Job& job) const;
  void answered(std::uint64_t covers);

 private:
  std::deque<LocationId> waiting_;
  std::uint64_t answered_ = 0;
};

}  // namespace memtrace::aggregator
