#include "agent/node/board.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <array>
#include <atomic>

#include "agent/os/descriptor.h"

namespace memtrace {

struct Board::Shared {
  struct Slot {
    std::atomic<std::int64_t> pss;
    std::atomic<double> valid_until_s;  // so that a killed agent's figure does not count for ever
  };
  std::atomic<double> last_storing_s;
  std::atomic<std::uint32_t> slots_taken;
  std::array<Slot, 2047> slots;
};

Board::Board(const fs::path& job_folder) {
  const fs::path path = job_folder / "board";
  const auto file = Descriptor::open(path, O_RDWR | O_CREAT);
  void* pages = fallocate(file.get(), 0, 0, sizeof(Shared)) == 0
                    ? mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0)
                    : MAP_FAILED;
  checked(pages == MAP_FAILED ? -1 : 0, "cannot make " + path.string());
  shared_ = static_cast<Shared*>(pages);
  slot_ = shared_->slots_taken++ % shared_->slots.size();
}

Board::~Board() { munmap(shared_, sizeof(Shared)); }

std::int64_t Board::post_pss(std::int64_t bytes, double now_s, double valid_for_s) {
  shared_->slots[slot_].pss = bytes;
  shared_->slots[slot_].valid_until_s = now_s + valid_for_s;
  std::int64_t sum = 0;
  for (std::size_t i = 0; i < shared_->slots_taken && i < shared_->slots.size(); ++i) {
    if (shared_->slots[i].valid_until_s >= now_s) sum += shared_->slots[i].pss;
  }
  return sum;
}

void Board::note_storing(double now_s) { shared_->last_storing_s = now_s; }

double Board::last_storing_s() const { return shared_->last_storing_s; }

}  // namespace memtrace
