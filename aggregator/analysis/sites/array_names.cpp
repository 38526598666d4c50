#include "aggregator/analysis/sites/array_names.h"

#include <algorithm>

namespace memtrace::analysis {
namespace {

bool is_array_at_peak(const Usage& usage) {
  return usage.at_peak >= kLeastArrayBytes && !counts_objects(usage.kind) &&
         static_cast<double>(usage.allocated) >= usage.allocations * kLeastArrayBytes;
}

// The lines that it is inlined into. Two calls that differ in these are copies of one.
std::vector<std::int64_t> inlined_into(const Job& job, FrameId stack, const NamedFrame& at) {
  const std::vector<NamedFrame> frames = name_stack(job, stack).frames;
  std::vector<std::int64_t> lines;
  for (auto frame = std::ranges::find(frames, at);
       frame != frames.end() && frame->offset == at.offset && frame->module_path == at.module_path; ++frame)
    lines.push_back(frame->line);
  return lines;
}

}  // namespace

ArrayNames::ArrayNames(const Job& job, const std::function<Call(UsageKey)>& call_of) {
  using Statement = std::pair<std::size_t, std::vector<std::int64_t>>;
  std::map<UsageKey, std::pair<Statement, std::uint64_t>> known;
  for (const auto& [number, rank] : job.ranks) {
    for (const auto& [id, process] : rank.processes) {
      add_variables(process);
      std::map<Statement, std::set<std::uint64_t>> addresses;
      for (const Usage& usage : process.usage) {
        if (!is_array_at_peak(usage)) continue;
        const auto [entry, is_new] = known.try_emplace(key_of(usage));
        if (is_new) {
          const Call call = call_of(key_of(usage));
          entry->second = {{call.line, inlined_into(job, usage.stack, call.at)}, call.at.offset};
        }
        addresses[entry->second.first].insert(entry->second.second);
      }
      for (const auto& [statement, calls] : addresses) {
        if (calls.size() > 1) calls_[statement.first].insert(calls.begin(), calls.end());
      }
    }
  }
}

// A variable that points to one block of many, such as the last that was leaked, does not name them.
void ArrayNames::add_variables(const Process& process) {
  std::map<UsageKey, std::pair<Bytes, const LargeArray*>> stacks;
  for (const LargeArray& array : process.tables.arrays) {
    if (array.is_static()) continue;
    auto& [bytes, largest] = stacks[key_of(array)];
    bytes += std::clamp<Bytes>(array.size, 0, Bytes{1} << 50);
    if (largest == nullptr || array.size > largest->size) largest = &array;
  }
  for (const auto& [key, stack] : stacks) {
    const auto& [bytes, largest] = stack;
    if (largest->name.empty() || largest->size < bytes / 10 * 9) continue;
    std::string_view& name = variables_.try_emplace(key, largest->name).first->second;
    if (name != largest->name) name = {};
  }
}

ArrayName ArrayNames::of(UsageKey key, const Call& call) const {
  ArrayName name;
  if (const auto variable = variables_.find(key); variable != variables_.end()) name.variable = variable->second;
  const auto calls = calls_.find(call.line);
  if (calls == calls_.end() || !calls->second.contains(call.at.offset)) return name;
  name.number = 1 + static_cast<int>(std::distance(calls->second.begin(), calls->second.find(call.at.offset)));
  name.count = static_cast<int>(calls->second.size());
  return name;
}

}  // namespace memtrace::analysis
