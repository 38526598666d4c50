#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/holders/capture.h"

namespace memtrace::agent::holders {
namespace {

// Each has been written to, so only its kind can rule it out.
bool is_read(const std::string& permissions, const std::string& path, const std::string& flags) {
  const std::string smaps = "10000-20000 " + permissions + " 00000000 00:05 77 " + path +
                            "\nRss: 64 kB\nAnonymous: 64 kB\nVmFlags: rd wr " + flags + "\n";
  return may_hold_pointers(proc::parse_areas(smaps).at(0));
}

TEST(Scan, ReadsRamAndNeverADevice) {
  EXPECT_TRUE(is_read("rw-p", "", "mr"));
  EXPECT_TRUE(is_read("rw-p", "[heap]", "dc"));  // as RDMA leaves the memory that it has registered
  EXPECT_TRUE(is_read("rw-s", "/dev/shm/window", "sh"));
  EXPECT_TRUE(is_read("rw-s", "/dev/zero (deleted)", "sh"));
  EXPECT_FALSE(is_read("rw-s", "/dev/nvidia-uvm", "sh"));
  EXPECT_FALSE(is_read("rw-p", "/dev/infiniband/uverbs0", "dc"));
  EXPECT_FALSE(is_read("rw-s", "anon_inode:[io_uring]", "sh"));
  for (const char* flag : {"io", "pf", "mm"})
    EXPECT_FALSE(is_read("rw-s", "/sys/devices/pci0000:00/0000:00:04.0/resource0", flag)) << flag;
}

TEST(Scan, LeavesAPageThatWasNeverTouchedAsItIs) {
  constexpr std::size_t kPages = 1000;
  const auto page = static_cast<std::size_t>(getpagesize());
  auto* words =
      static_cast<Address*>(mmap(nullptr, kPages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  madvise(words, kPages * page, MADV_NOHUGEPAGE);
  for (const std::size_t index : {0, 1, 500, 999}) words[index * page / kWord] = index + 1;

  RemoteMemory memory(getpid());
  const auto start = reinterpret_cast<Address>(words);
  Address sum = 0;
  EXPECT_TRUE(memory.read_touched({start, start + kPages * page}, [&](const Window& window) {
    for (Address at = window.start; at < window.end; at += kWord) sum += window.at(at);
  }));
  EXPECT_EQ(sum, 1 + 2 + 501 + 1000);
  std::vector<unsigned char> is_resident(kPages);
  ASSERT_EQ(mincore(words, kPages * page, is_resident.data()), 0);
  EXPECT_EQ(std::ranges::count(is_resident, 1), 4);
  munmap(words, kPages * page);
}

}  // namespace
}  // namespace memtrace::agent::holders
