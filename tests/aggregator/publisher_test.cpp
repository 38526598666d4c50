#include "aggregator/store/publisher.h"

#include <gmock/gmock.h>

#include "aggregator/store/job_file.h"
#include "share/lib/os/files.h"

namespace memtrace {
namespace {

using aggregator::Publisher;
using Replaces = Publisher::Replaces;

class Publishing : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { os::discard(folder_); }

  Publisher publisher(Replaces replaces) { return {folder_ + "/job.h5", folder_ + "/.draft", replaces}; }

  static Job job(const std::string& key, double started_s, bool finished = false) {
    Job made;
    made.facts.key = key;
    made.facts.size = 1;
    made.facts.started_unix_s = started_s;
    made.finished = finished;
    return made;
  }

  std::string files() {
    std::string found;
    for (const std::string& name : os::names_in(folder_)) {
      const Job there = aggregator::read_job_facts(folder_ + "/" + name);
      found += name + ":" + there.facts.key + (there.finished ? ". " : " ");
    }
    return found;
  }

  std::string folder_ = fs::temp_directory_path() / "memtrace-test-XXXXXX";
};

TEST_F(Publishing, LeavesALaterJobsFileEvenAtItsFirstCommit) {
  Publisher slow = publisher(Replaces::earlier_jobs);
  publisher(Replaces::earlier_jobs).commit(job("rerun", 2));
  slow.commit(job("slow", 1));
  slow.commit(job("slow", 1, true));
  EXPECT_EQ(files(), "job.1.h5:slow. job.h5:rerun ");
}

TEST_F(Publishing, TakesTheNameFromAnEarlierJobThatStillWrites) {
  Publisher early = publisher(Replaces::earlier_jobs);
  early.commit(job("early", 1));
  Publisher rerun = publisher(Replaces::earlier_jobs);
  early.commit(job("early", 1));
  rerun.commit(job("rerun", 2));
  early.commit(job("early", 1));
  EXPECT_EQ(files(), "job.1.h5:early job.h5:rerun ");
}

TEST_F(Publishing, LeavesWhatMergeHasCompleted) {
  Publisher late = publisher(Replaces::earlier_jobs);
  late.commit(job("a", 1));
  publisher(Replaces::present_file).commit(job("a", 1, true));
  late.commit(job("a", 1));
  EXPECT_EQ(files(), "job.1.h5:a job.h5:a. ");
}

TEST_F(Publishing, RewritesInPlaceOnlyTheVersionThatWasThere) {
  publisher(Replaces::nothing).commit(job("old", 1, true));
  Publisher merge = publisher(Replaces::present_file);
  publisher(Replaces::earlier_jobs).commit(job("rerun", 2));
  merge.commit(job("old", 1, true));
  EXPECT_EQ(files(), "job.1.h5:old. job.h5:rerun ");
}

}  // namespace
}  // namespace memtrace
