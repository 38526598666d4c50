#include "aggregator/model/job.h"

namespace memtrace {

const Process& Rank::main() const {
  static const Process none;
  const auto found = processes.find(facts.main_process);
  return found == processes.end() ? none : found->second;
}

const Limits& Rank::limits() const {
  static const Limits none;
  return tables.limits.empty() ? none : tables.limits.front();
}

}  // namespace memtrace
