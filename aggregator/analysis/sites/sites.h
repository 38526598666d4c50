// Sums stacks by site: the line that the user would change.
#pragma once

#include <unordered_set>

#include "aggregator/analysis/sites/array_names.h"
#include "aggregator/analysis/sites/estimate.h"

namespace memtrace::analysis {

struct Site : Place {
  MemoryKind kind = MemoryKind::heap;
  FrameId heaviest_stack = kRootFrame;
  std::vector<int> ranks{};
  UsageSum usage{};
  ArrayName array{};
  bool is_labelled_elsewhere = false;  // nearly all of it is Views, which are sites of their own

  // An MPI object's figures are counts.
  [[nodiscard]] bool is_in_bytes() const { return !counts_objects(kind); }
  // What a library maps is its workspace, and the variable that points to it is not the user's.
  [[nodiscard]] bool is_mapped_by_library() const { return kind == MemoryKind::mapped && component != kAppComponent; }
  // Whether a framework takes those blocks out of this memory: from its cache, or anew for each.
  [[nodiscard]] bool lies_under(const Site& blocks) const {
    if (blocks.named.empty() || !named.empty() || is_on_device(kind) != blocks.named.is_on_device()) return false;
    if (blocks.named.framework == kTorchComponent) return cache == LibraryCache::tensor_cache;
    return component == blocks.component && at.is_same_line(blocks.at);
  }
};

// It refers to the job.
class Sites {
 public:
  Sites(const Job& job, const SiteRules& rules);

  // Largest first, by bytes at the peak or at the end. A site's id is its index.
  [[nodiscard]] const std::vector<Site>& all() const { return sites_; }
  const Site& operator[](std::size_t id) const { return sites_[id]; }

  // Null for a stack that allocated nothing.
  [[nodiscard]] std::optional<std::size_t> id_of(FrameId stack, MemoryKind kind) const;

  // Of a stack that allocated. One site may have stacks of both sorts.
  [[nodiscard]] bool is_import(FrameId stack, MemoryKind kind) const;

  // For any stack, with no figures.
  [[nodiscard]] Site site_of(FrameId stack, MemoryKind kind) const;

  [[nodiscard]] std::vector<NamedFrame> users_path(FrameId stack, const Place& site) const {
    return chooser_.users_path(stack, site);
  }

 private:
  mutable SiteChooser chooser_;
  std::vector<Site> sites_;
  std::unordered_map<std::uint64_t, std::size_t> ids_;
  std::unordered_set<std::uint64_t> imports_;
};

// A site with some figure of it.
struct Share {
  std::size_t site;
  Bytes bytes;
};

// The largest first, without those that are not above 0.
std::vector<Share> largest_shares(const std::map<std::size_t, Bytes>& bytes, std::size_t limit);

// Adds one figure of each of the process's stacks to its site. Leaves out what is counted elsewhere too, or is not
// the host's memory.
void add_shares(const Process& process, Bytes Usage::*figure, const Sites& sites, std::map<std::size_t, Bytes>& bytes);

}  // namespace memtrace::analysis
