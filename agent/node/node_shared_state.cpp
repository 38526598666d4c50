#include "agent/node/node_shared_state.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <atomic>

#include "share/lib/os/descriptor.h"
#include "share/lib/proc/mounts.h"

namespace memtrace::agent {

constexpr std::int64_t kLeastMove = 1 << 20;

struct NodeSharedState::Shared {
  struct Slot {
    std::atomic<std::int64_t> private_pss;
    std::atomic<std::int64_t> shared_pss;
    std::atomic<std::int64_t> shared_at_least;  // what this rank alone shows the node to have
    std::atomic<std::int64_t> segment_pss;
    std::atomic<std::int64_t> files_in_ram;
    std::atomic<double> pss_read_s;
    std::atomic<double> valid_until_s;  // so that a killed agent's figure does not count for ever
  };
  std::atomic<double> last_storing_s;
  std::atomic<double> pages_moved_s;
  std::atomic<std::int64_t> settled_shares;
  std::atomic<std::int64_t> ram_at_start;
  std::atomic<std::int64_t> oom_kills_claimed;
  std::atomic<std::uint32_t> slots_taken;
  std::atomic<std::uint32_t> drivers;
  std::array<Slot, ModelBoard::kSlots> slots;
  ModelBoard models;
};

NodeSharedState::NodeSharedState(const fs::path& job_folder) {
  const fs::path path = job_folder / "shared-state";
  const auto file = os::Descriptor::open(path, O_RDWR | O_CREAT);
  void* pages = fallocate(file.get(), 0, 0, sizeof(Shared)) == 0
                    ? mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0)
                    : MAP_FAILED;
  os::checked(pages == MAP_FAILED ? -1 : 0, "cannot make " + path.string());
  shared_ = static_cast<Shared*>(pages);
  slot_ = shared_->slots_taken++ % shared_->slots.size();
  if (slot_ == 0) shared_->ram_at_start = proc::shared_ram();
}

NodeSharedState::~NodeSharedState() { munmap(shared_, sizeof(Shared)); }

// Each rank reads its PSS at its own time. Shares that were read before another rank mapped or touched the same
// pages are too large, so they are summed only when all were read since the pages last moved.
std::int64_t NodeSharedState::post(const Resident& rank, double now_s, double valid_for_s) {
  if (std::abs(rank.shared_rss - shared_rss_at_move_) > std::max(kLeastMove, shared_rss_at_move_ / 50)) {
    shared_rss_at_move_ = rank.shared_rss;
    shared_->pages_moved_s = now_s;
  }
  Shared::Slot& mine = shared_->slots[slot_];
  mine.private_pss = rank.pss - rank.shared_pss;
  mine.shared_pss = rank.shared_pss;
  mine.shared_at_least = rank.shared_pss - rank.segment_pss + std::max(rank.segment_pss, rank.segment_rss);
  mine.segment_pss = rank.segment_pss;
  mine.files_in_ram = rank.files_in_ram;
  mine.pss_read_s = rank.pss_read_s;
  mine.valid_until_s = rank.pss == 0 ? 0 : now_s + valid_for_s;

  std::int64_t private_pss = 0;
  std::int64_t shares = 0;
  std::int64_t at_least = 0;
  std::int64_t segments = 0;
  std::int64_t files = 0;
  bool settled = true;
  for (std::size_t i = 0; i < shared_->slots_taken && i < shared_->slots.size(); ++i) {
    const Shared::Slot& slot = shared_->slots[i];
    if (slot.valid_until_s < now_s) continue;
    private_pss += slot.private_pss;
    shares += slot.shared_pss;
    at_least = std::max<std::int64_t>(at_least, slot.shared_at_least);
    segments += slot.segment_pss;
    files += slot.files_in_ram;
    settled = settled && slot.pss_read_s > shared_->pages_moved_s;
  }
  if (settled) shared_->settled_shares = shares;
  shares = std::max(at_least, settled ? shares : std::min<std::int64_t>(shares, shared_->settled_shares));
  // One rank may map a file that another wrote. The kernel's count shows how far the two are the same pages.
  const std::int64_t ram_since_start = files == 0 ? 0 : proc::shared_ram() - shared_->ram_at_start;
  const std::int64_t twice = std::clamp<std::int64_t>(files + segments - ram_since_start, 0, std::min(files, segments));
  return private_pss + shares - twice;
}

bool NodeSharedState::claim_oom_kill(std::int64_t before, std::int64_t after) {
  for (std::int64_t claimed = shared_->oom_kills_claimed; std::max(claimed, before) < after;) {
    if (shared_->oom_kills_claimed.compare_exchange_weak(claimed, std::max(claimed, before) + 1)) return true;
  }
  return false;
}

ModelBoard& NodeSharedState::models() { return shared_->models; }

std::uint32_t NodeSharedState::post_drivers(std::uint32_t drivers) { return shared_->drivers |= drivers; }

void NodeSharedState::record_storing(double now_s) { shared_->last_storing_s = now_s; }

double NodeSharedState::last_storing_s() const { return shared_->last_storing_s; }

}  // namespace memtrace::agent
