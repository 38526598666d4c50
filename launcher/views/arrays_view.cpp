#include "launcher/views/arrays_view.h"

#include <fmt/core.h>

#include <algorithm>

#include "aggregator/analysis/peak/numa.h"
#include "aggregator/analysis/peak/replicas.h"
#include "launcher/views/phrases.h"
#include "share/lib/text/printable.h"
#include "share/lib/text/rank_list.h"
#include "share/lib/text/units.h"

namespace memtrace::cli {
namespace {

constexpr std::size_t kArrayRows = 8;

template <typename Item, typename Row>
std::string first_rows(const Report& report, TextTable table, const std::vector<Item>& items, Row row) {
  const std::size_t shown = report.all ? items.size() : std::min(items.size(), kArrayRows);
  for (std::size_t index = 0; index < shown; ++index) table.add(row(items[index]));
  return table.render(2) + (shown < items.size() ? fmt::format("  --all shows {} more.\n", items.size() - shown) : "");
}

std::vector<std::string> with_place(std::vector<std::string> cells, const analysis::ArrayPlace& array) {
  if (array.place) {
    cells.insert(cells.end(),
                 {function_phrase(array.place->at), place_phrase(array.place->at), origin_phrase(*array.place)});
  } else {
    cells.insert(cells.end(), {owner_phrase(array), text::printable(analysis::file_name(array.path)), ""});
  }
  return cells;
}

std::string replica_rows(const Report& report, const std::vector<analysis::Replica>& replicas) {
  return first_rows(report, TextTable("rllll"), replicas, [](const analysis::Replica& replica) {
    std::vector<std::string> cells = with_place({text::format_size(replica.resident)}, replica.place);
    if (replica.compared < replica.bytes) cells.emplace_back("(by a sample)");
    return cells;
  });
}

json::Json of_array_place(const analysis::ArrayPlace& place) {
  json::Json object{{"site", json::or_null(place.site)}};
  object.update(json::of_place(place));
  return object;
}

json::Json of_replicas(const std::vector<analysis::Replica>& replicas) {
  json::Json list = json::Json::array();
  for (const analysis::Replica& replica : replicas) {
    list.emplace_back(of_array_place(replica.place))
        .update({{"bytes", replica.bytes},
                 {"resident", replica.resident},
                 {"compared", replica.compared},
                 {"saving", replica.saving}});
  }
  return list;
}

}  // namespace

std::string replicas_text(const Report& report) {
  const analysis::Replicas replicas = analysis::find_replicas(report.job, report.sites);
  if (!replicas.unread.empty()) {
    return fmt::format("\nWhich arrays every rank repeats is unknown. On {}, {}.\n",
                       text::ranks_phrase(replicas.unread), text::printable(replicas.problem));
  }
  std::string text;
  if (!replicas.alike.empty()) {
    text +=
        "\nReplicated arrays, with the same size and contents on every rank\n" + replica_rows(report, replicas.alike);
    if (replicas.saving > 0) {
      text +=
          fmt::format("  One copy for each node would save {}{}.\n", text::format_size(replicas.saving),
                      replicas.saving == replicas.saving_on_node
                          ? ""
                          : fmt::format(", and {} on the fullest node", text::format_size(replicas.saving_on_node)));
    }
  }
  if (!replicas.zeros.empty())
    text += "\nArrays that held only zeros, on every rank\n" + replica_rows(report, replicas.zeros);
  return text;
}

std::string numa_text(const Report& report) {
  std::vector<std::pair<int, const Survey*>> ranks;
  for (const auto& [number, rank] : report.job.ranks) {
    if (const Survey* survey = analysis::numa_of(rank)) ranks.emplace_back(number, survey);
  }
  if (ranks.empty()) return "";
  std::ranges::stable_sort(ranks, std::greater(), [](const auto& rank) { return rank.second->remote; });
  TextTable of_ranks("rlrr");
  of_ranks.add({"rank", "runs on", "local", "remote"});
  std::string text = "\nResident memory by NUMA node, near each rank's peak\n";
  text += first_rows(report, of_ranks, ranks, [](const auto& rank) {
    return std::vector{std::to_string(rank.first), "node " + text::printable(rank.second->numa_nodes, 40),
                       size_phrase(rank.second->local), size_phrase(rank.second->remote)};
  });
  const std::vector<analysis::RemoteArray> arrays = analysis::find_remote_arrays(report.job, report.sites);
  if (arrays.empty()) return text;
  TextTable of_arrays("rrllll");
  of_arrays.add({"remote", "resident", "ranks", "site"});
  return text + "\nArrays that lie on another NUMA node than their rank, by a sample of their pages\n" +
         first_rows(report, of_arrays, arrays, [](const analysis::RemoteArray& array) {
           return with_place({text::format_size(array.remote), text::format_size(array.resident),
                              text::printable(text::format_rank_list(array.ranks), 16)},
                             array.place);
         });
}

json::Json json::of_arrays(const Report& report) {
  const analysis::Replicas replicas = analysis::find_replicas(report.job, report.sites);
  Json remote = Json::array();
  for (const analysis::RemoteArray& array : analysis::find_remote_arrays(report.job, report.sites)) {
    remote.emplace_back(of_array_place(array.place))
        .update({{"ranks", array.ranks}, {"resident", array.resident}, {"remote", array.remote}});
  }
  return {{"replicated", of_replicas(replicas.alike)},
          {"zeros", of_replicas(replicas.zeros)},
          {"saving", replicas.unread.empty() ? Json(replicas.saving) : Json()},
          {"unread_ranks", replicas.unread},
          {"remote_arrays", std::move(remote)}};
}

json::Json json::of_numa(const Rank& rank) {
  const Survey* survey = analysis::numa_of(rank);
  if (survey == nullptr) return {};
  return {{"local", or_null(survey->local)}, {"remote", or_null(survey->remote)}, {"nodes", survey->numa_nodes}};
}

}  // namespace memtrace::cli
