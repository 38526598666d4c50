// The arrays that every rank holds alike, and what one copy for each node would save.
#pragma once

#include "aggregator/analysis/peak/placed_array.h"

namespace memtrace::analysis {

struct Replica {
  ArrayPlace place;
  Bytes bytes = 0;     // on each rank
  Bytes resident = 0;  // on the rank that has touched least of it
  Bytes compared = 0;  // `bytes`, unless only a sample was
  Bytes saving = 0;    // over all nodes
};

struct Replicas {
  std::vector<Replica> alike;  // the greatest saving first
  std::vector<Replica> zeros;  // on every rank, which says nothing of what they will hold
  Bytes saving = 0;            // of those that are alike
  Bytes saving_on_node = 0;    // that has the most ranks
  std::vector<int> unread;     // ranks whose memory could not be read, so that nothing is known
  std::string_view problem;
};

// Of the arrays that were held at the peak. It refers to both.
Replicas find_replicas(const Job& job, const Sites& sites);

}  // namespace memtrace::analysis
