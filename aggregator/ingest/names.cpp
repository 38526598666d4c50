#include "aggregator/ingest/names.h"

#include <algorithm>

namespace memtrace::aggregator {

wire::NameRequest request_names(const Job& job, const std::deque<LocationId>& locations) {
  wire::NameRequest request;
  std::map<ModuleIndex, wire::NameRequest::Wanted*> by_module;
  for (const LocationId id : locations) {
    const Location& location = job.tree.locations()[id];
    wire::NameRequest::Wanted*& wanted = by_module[location.module];
    if (wanted == nullptr) {
      wanted = request.add_wanted();
      wanted->mutable_module()->set_id(job.tree.modules()[location.module].id);
      wanted->mutable_module()->set_path(job.tree.modules()[location.module].path);
    }
    wanted->add_addresses(location.address);
  }
  return request;
}

void apply_names(const wire::Names& names, Job& job) {
  for (const wire::Names::InModule& answer : names.modules()) {
    const auto known = std::ranges::find(job.tree.modules(), answer.id(), &Module::id);
    if (known == job.tree.modules().end()) continue;
    const auto module = static_cast<ModuleIndex>(known - job.tree.modules().begin());
    // A second look, as `symbolize` takes, must not make things worse.
    const bool had_problem = job.module_problems.contains(module);
    if (answer.problem().empty()) job.module_problems.erase(module);
    if (!answer.problem().empty() && (!had_problem || !answer.addresses().empty()))
      job.module_problems[module] = answer.problem();
    for (const wire::Names::Address& address : answer.addresses()) {
      std::vector<Symbol>& symbols = job.symbols[job.tree.add_location({module, address.address()})];
      if (address.symbols().empty()) continue;
      symbols.clear();
      for (const auto& symbol : address.symbols()) symbols.push_back({symbol.function(), symbol.file(), symbol.line()});
    }
  }
}

std::deque<LocationId> unnamed_locations(const Job& job) {
  std::deque<LocationId> unnamed;
  for (LocationId id{}; id < job.tree.locations().end_id(); ++id) {
    if (job.tree.is_native(id) && !job.symbols.contains(id)) unnamed.push_back(id);
  }
  return unnamed;
}

std::deque<LocationId> poorly_named_locations(const Job& job) {
  std::deque<LocationId> found;
  for (LocationId id{}; id < job.tree.locations().end_id(); ++id) {
    const ModuleIndex module = job.tree.locations()[id].module;
    if (job.tree.is_native(id) && (job.module_problems.contains(module) || !job.symbols.contains(id)))
      found.push_back(id);
  }
  return found;
}

void NameQueue::add(const Job& job, LocationId first) {
  for (LocationId id = first; id < job.tree.locations().end_id(); ++id) {
    if (job.tree.is_native(id)) waiting_.push_back(id);
  }
}

wire::NameRequest NameQueue::request(const Job& job) const {
  wire::NameRequest request = request_names(job, waiting_);
  request.set_covers(answered_ + waiting_.size());
  return request;
}

void NameQueue::answered(std::uint64_t covers) {
  for (; answered_ < covers && !waiting_.empty(); ++answered_) waiting_.pop_front();
}

}  // namespace memtrace::aggregator
