#include "aggregator/model/job.h"

namespace memtrace {

const Process& Rank::main() const {
  static const Process none;
  const auto found = shown().processes.find(shown().facts.main_process);
  return found == shown().processes.end() ? none : found->second;
}

const Limits& Rank::limits() const {
  static const Limits none;
  return tables.limits.empty() ? none : tables.limits.front();
}

}  // namespace memtrace
