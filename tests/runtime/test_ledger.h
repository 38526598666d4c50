// A real ledger in a folder of its own, read back as the agent reads it.
#pragma once

#include <fcntl.h>

#include <memory>

#include "agent/ledger/ledger_reader.h"
#include "aggregator/analysis/sites/estimate.h"
#include "runtime/ledger/ledger.h"
#include "share/lib/os/files.h"

namespace memtrace {

using namespace agent;
using namespace analysis;

class TestLedger {
 public:
  explicit TestLedger(std::size_t block_limit = 1 << 20, std::uint64_t seed = 1) {
    runtime::LedgerFile file;
    if (mkdtemp(folder_.data()) == nullptr || !file.create(folder_.c_str())) throw std::runtime_error("no ledger");
    ledger_ = std::make_unique<runtime::Ledger>(file, *filter_, block_limit, runtime::Random(seed));
    ledger_->publish();
    if (!ledger_->has_roots()) throw std::runtime_error("no ledger");
  }
  ~TestLedger() { os::discard(folder_); }

  runtime::Ledger* operator->() { return ledger_.get(); }
  [[nodiscard]] const runtime::FreeFilter& filter() const { return (*filter_)[runtime::BlockSet::heap]; }

  // A stack of one frame, outside any module.
  runtime::StackId stack(std::uintptr_t address, MemoryKind kind = MemoryKind::heap) {
    const std::array addresses{reinterpret_cast<void*>(address)};
    const std::array calls{runtime::Call{.module = {}, .address = address}};
    return ledger_->add_stack({addresses, false, {}}, kind, calls);
  }

  [[nodiscard]] fs::path file() const { return fs::path(folder_) / os::names_in(folder_).at(0); }

  [[nodiscard]] Process read() const {
    LedgerReader reader = LedgerReader::open(os::Descriptor::open(file(), O_RDONLY)).value();
    CallTree tree;
    Process process;
    reader.read(StackRoom(tree), process.usage, true);
    for (std::size_t kind = 0; kind < kMemoryKinds; ++kind)
      process.facts.peaks[kind].bytes = reader.header().totals[kind].peak;
    process.facts.sampled_frees = static_cast<std::int64_t>(reader.header().sampled_frees);
    return process;
  }

 private:
  std::string folder_ = "/dev/shm/memtrace-test-XXXXXX";
  std::unique_ptr<runtime::Filters> filter_ = std::make_unique<runtime::Filters>();
  std::unique_ptr<runtime::Ledger> ledger_;
};

}  // namespace memtrace
