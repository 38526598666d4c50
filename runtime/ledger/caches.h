// What frameworks say of their caches.
#pragma once

#include <string_view>

#include "runtime/ledger/join_text.h"
#include "runtime/ledger/ledger_file.h"

namespace memtrace::runtime {

class Caches {
 public:
  // Null if there is no room.
  layout::Cache* update(LedgerFile& file, std::string_view framework, std::string_view space, layout::CacheLevel now) {
    layout::Cache named{};
    join_text(named.framework, {framework});
    join_text(named.space, {space});
    std::uint32_t index = 0;
    while (index < records_.size() &&
           (records_[index].space != named.space || records_[index].framework != named.framework))
      ++index;
    if (index == records_.size() && records_.append(file, named) < 0) return nullptr;
    layout::Cache& cache = records_[index];
    cache.now = now;
    cache.most = {std::max(cache.most.allocated, now.allocated), std::max(cache.most.reserved, now.reserved)};
    return &cache;
  }

  void close() { records_.close(); }

 private:
  SectionWriter<layout::Cache> records_;
};

}  // namespace memtrace::runtime
