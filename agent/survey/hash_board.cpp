#include "agent/survey/hash_board.h"

#include <fcntl.h>
#include <unistd.h>

namespace memtrace::agent {

bool HashBoard::post(std::int64_t hash, std::int64_t size) {
  struct Slot {
    std::uint32_t check;
    std::int32_t rank;
  };
  constexpr int kSlotBits = 14;
  constexpr std::int32_t kSeveralRanks = -1;

  if (!file_) file_ = os::Descriptor::open(path_, O_RDWR | O_CREAT | O_NOFOLLOW);
  const std::uint64_t key = (static_cast<std::uint64_t>(hash) + size) * 0x9e37'79b9'7f4a'7c15;
  const auto place = static_cast<off_t>((key >> (64 - kSlotBits)) * sizeof(Slot));
  const auto check = static_cast<std::uint32_t>(key >> (32 - kSlotBits)) | 1;
  Slot slot{};
  const bool is_shared =
      pread(file_.get(), &slot, sizeof slot, place) == sizeof slot && slot.check == check && slot.rank != rank_;
  slot = {check, is_shared ? kSeveralRanks : rank_};
  return pwrite(file_.get(), &slot, sizeof slot, place) == sizeof slot && is_shared;
}

}  // namespace memtrace::agent
