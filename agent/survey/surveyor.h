// Now and then looks at the large arrays of a rank's main process: their names, whether other ranks may hold the same,
// and their NUMA nodes. The process runs on meanwhile.
#pragma once

#include "agent/survey/array_book.h"
#include "agent/survey/contents.h"
#include "agent/survey/hash_board.h"
#include "agent/survey/numa.h"
#include "agent/survey/survey_pace.h"
#include "agent/watch/rank_watch.h"

namespace memtrace::agent {

class Surveyor {
 public:
  Surveyor(const wire::Launch& launch, const fs::path& job_folder, RankWatch& watch)
      : launch_(launch), watch_(watch), board_(job_folder / "array-hashes", launch.rank()) {}

  // Returns when it is to be called again, at the latest.
  double work(double now_s);

  // For `ctl snapshot`, whatever it costs.
  void survey_now(double now_s);

 private:
  struct Hashing {
    PlacedArray array;
    WholeHash whole;
  };
  // What an exec ends.
  struct Followed {
    ProcessId id{};
    SurveyPace pace{};
    Variables variables{};
    ArrayBook book{};
    Survey row{};
    std::map<UsageKey, std::pair<int, double>> searches{};  // for a stack's names: how many, and the age at the last
    double modules_found_s = 0;
    std::optional<Hashing> hashing{};
    Bytes placed_rss = 0;
    double placed_s = 0;
    bool is_asked = false;
  };

  void survey(ProcessWatch& process, double age_s);
  std::vector<PlacedArray> find_arrays(ProcessWatch& process, const PrivatePages& pages, double age_s);
  void sample(const PrivatePages& pages, std::vector<PlacedArray>& arrays);
  NumaNodes place(const ProcessWatch& process, std::vector<PlacedArray>& arrays);
  void place_whole(const ProcessWatch& process, const NumaNodes& nodes, double age_s);
  bool has_hashing_to_do(double age_s);
  void hash_a_while(ProcessWatch& process, double age_s);
  [[nodiscard]] bool compares() const { return launch_.job().size() > 1; }

  const wire::Launch& launch_;
  RankWatch& watch_;
  HashBoard board_;
  NumaMachine machine_;
  CpuAllowance for_hashing_{0.1};
  CpuAllowance for_zeros_{0.005};  // a part of that: most programs have some, and nearly all are zeros throughout
  CpuAllowance for_placing_{0.02};
  Followed followed_;
};

}  // namespace memtrace::agent
