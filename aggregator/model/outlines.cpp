#include "aggregator/model/outlines.h"

#include <algorithm>
#include <utility>

namespace memtrace {

void find_models(Job& job) {
  std::map<std::pair<std::int64_t, std::string_view>, int> models;  // with no host, of any node
  std::map<std::string_view, const Rank*> whole_on;
  for (const auto& [number, rank] : job.ranks) {
    if (!rank.tables.limits.empty()) whole_on.try_emplace(rank.host, &rank);
    if (rank.facts.likeness == 0 || rank.main().series.empty()) continue;
    models.try_emplace({rank.facts.likeness, rank.host}, number);
    models.try_emplace({rank.facts.likeness, {}}, number);
  }
  std::map<int, std::shared_ptr<const Rank>> copies;
  for (auto& [number, rank] : job.ranks) {
    if (!rank.is_outline()) continue;
    if (const auto whole = whole_on.find(rank.host); whole != whole_on.end())
      std::tie(rank.tables.limits, rank.tables.slurm) =
          std::tie(whole->second->tables.limits, whole->second->tables.slurm);
    auto model = models.find({rank.facts.likeness, rank.host});
    if (model == models.end()) model = models.find({rank.facts.likeness, {}});
    if (model == models.end()) continue;
    std::shared_ptr<const Rank>& shared = copies[model->second];
    if (!shared) {
      const auto copy = std::make_shared<Rank>(job.ranks.at(model->second));
      for (auto& [id, process] : copy->processes) process.facts.pid = process.facts.parent_pid = 0;
      shared = copy;
    }
    rank.model = {model->second, shared};
  }
  settle_models(job);
}

void fill_in(Rank& outline) {
  if (!outline.is_outline() || !outline.model) return;
  const Rank& model = *outline.model->rank;
  outline.processes = model.processes;
  outline.facts.main_process = model.facts.main_process;
  outline.processes.at(model.facts.main_process).facts.pid = outline.pid();
  outline.tables.owners = model.tables.owners;
}

void settle_models(Job& job) {
  std::map<int, int> successors;
  for (auto& [number, rank] : job.ranks) {
    if (!rank.is_outline() || !rank.model || job.ranks.contains(rank.model->number)) continue;
    const auto [successor, is_first] = successors.try_emplace(rank.model->number, number);
    is_first ? fill_in(rank) : static_cast<void>(rank.model->number = successor->second);
  }
  for (auto& [number, rank] : job.ranks) rank.stands_for = 1;
  for (const auto& [model, outlines] : lookalikes_in(job)) job.ranks.at(model).stands_for += std::ssize(outlines);
}

Lookalikes lookalikes_in(const Job& job) {
  Lookalikes lookalikes;
  for (const auto& [number, rank] : job.ranks) {
    if (rank.is_outline() && rank.model) lookalikes[rank.model->number].push_back(number);
  }
  return lookalikes;
}

// Not by sorting: each of a thousand sites may have all ranks.
void add_lookalikes(std::vector<int>& ranks, const Lookalikes& lookalikes) {
  if (lookalikes.empty() || ranks.empty()) return;
  std::vector<char> is_listed(ranks.back() + 1);
  for (const int rank : std::exchange(ranks, {})) {
    is_listed[rank] = 1;
    const auto outlines = lookalikes.find(rank);
    if (outlines == lookalikes.end()) continue;
    is_listed.resize(std::max<std::size_t>(is_listed.size(), outlines->second.back() + 1));
    for (const int outline : outlines->second) is_listed[outline] = 1;
  }
  ranks.reserve(std::ranges::count(is_listed, 1));
  for (int rank = 0; rank < std::ssize(is_listed); ++rank) {
    if (is_listed[rank] != 0) ranks.push_back(rank);
  }
}

}  // namespace memtrace
