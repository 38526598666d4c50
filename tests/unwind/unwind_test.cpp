// The truth here is libgcc's unwinder, through backtrace(), and readelf's reading of the same tables.
#include <alloca.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <gtest/gtest.h>
#include <sys/time.h>

#include <csignal>
#include <functional>
#include <map>
#include <sstream>
#include <thread>

#include "runtime/bind/loaded_modules.h"
#include "runtime/unwind/eh_frame.h"
#include "runtime/unwind/unwinder.h"

namespace memtrace::runtime::unwind {
namespace {

using Addresses = std::vector<void*>;
using Body = std::function<void()>;

struct Unwinding : testing::Test {
  void SetUp() override {
    prepare_module_lookup();
    ASSERT_TRUE(unwinder.load());
  }

  [[gnu::noinline]] Addresses ours() {
    const RawStack stack =
        unwinder.recall_or_capture(cache, buffer, __builtin_return_address(0), __builtin_frame_address(0));
    was_recalled = stack.addresses.data() < buffer.data() || stack.addresses.data() > &buffer.back();
    return {stack.addresses.begin() + 1, stack.addresses.end()};
  }

  [[gnu::noinline]] void compare() {
    Addresses truth(200);
    truth.resize(backtrace(truth.data(), static_cast<int>(truth.size())));
    // Only what lies outside this function. A sanitizer adds a frame inside it.
    truth.erase(truth.begin(), std::ranges::find(truth, __builtin_return_address(0)));
    ASSERT_GE(truth.size(), 3U);
    ASSERT_EQ(ours(), truth);
  }

  Unwinder unwinder;
  UnwindCache cache{};
  Unwinder::Buffer buffer{};
  bool was_recalled = false;
  Body check = [this] { compare(); };
};

void keep(const void* pointer) { asm volatile("" : : "r"(pointer) : "memory"); }

[[gnu::noinline]] void in_large_frame(const Body& body) {
  std::array<char, 70000> room;
  body();
  keep(room.data());
}

[[gnu::noinline]] void in_varying_frame(std::size_t bytes, const Body& body) {
  const void* room = alloca(bytes);
  body();
  keep(room);
}

// GCC finds the caller of such a frame through an expression.
[[gnu::noinline]] void in_realigned_frame(std::size_t bytes, const Body& body) {
  alignas(256) std::array<char, 256> aligned;
  const void* room = alloca(bytes);
  body();
  keep(room);
  keep(aligned.data());
}

TEST_F(Unwinding, AgreesWithLibgccThroughEachShapeOfFrame) {
  in_large_frame([&] { in_varying_frame(1000, [&] { in_realigned_frame(77, check); }); });
  std::thread([&] { in_realigned_frame(5000, [&] { in_large_frame(check); }); }).join();
  std::array<const Body*, 2> pair{&check, &check};
  std::qsort(pair.data(), pair.size(), sizeof(void*), [](const void* one, const void*) {
    (**static_cast<const Body* const*>(one))();
    return 0;
  });
}

TEST_F(Unwinding, RecallsAHotStackAndNeverAnotherThatEndsAtTheSamePlace) {
  std::size_t recalled = 0;
  for (std::size_t turn = 0; turn < 12 * StackMemo::kMissesPerLesson && !HasFatalFailure(); ++turn) {
    const std::size_t outer = 16 + turn % 2 * 1024;
    const Body inner = [&] { in_varying_frame(2048 - outer, check); };
    turn % 2 == 0 ? in_varying_frame(outer, inner) : in_varying_frame(outer, [&] { inner(); });
    recalled += was_recalled ? 1 : 0;
  }
  EXPECT_GT(recalled, 6 * StackMemo::kMissesPerLesson);
}

TEST_F(Unwinding, GoesThroughASignalToWhicheverInstructionItInterrupted) {
  static Unwinding* test;
  static void* outermost;
  static std::atomic<int> signals;
  static std::atomic<int> whole;
  test = this;
  outermost = ours().back();
  struct sigaction action {};
  action.sa_handler = [](int) {
    const RawStack stack = test->unwinder.capture(test->cache, test->buffer, __builtin_return_address(0));
    whole += stack.addresses.back() == outermost ? 1 : 0;
    ++signals;
  };
  sigaction(SIGALRM, &action, nullptr);
  const itimerval often{{0, 200}, {0, 200}};
  const itimerval never{};
  setitimer(ITIMER_REAL, &often, nullptr);
  const Body nothing = [] { keep(std::getenv("")); };  // through the PLT
  const Body inner = [&] { in_large_frame(nothing); };
  while (signals < 500) in_varying_frame(100, inner);
  setitimer(ITIMER_REAL, &never, nullptr);
  EXPECT_EQ(whole, signals);
}

#if defined(__x86_64__)

// Each calls `call` with `argument`.
extern "C" {
using Call = void(const Body* argument);
void in_frame_found_by_rbx(const Body* argument, Call* call);
void in_frame_without_table(const Body* argument, Call* call);
void in_frame_with_wrong_table(const Body* argument, Call* call, std::uintptr_t frame_pointer);
}
// The first is laid out as Intel's compilers lay out theirs.
asm(R"(
  .pushsection .text
in_frame_found_by_rbx:
  .cfi_startproc
  push %rbx
  mov %rsp, %rbx
  .cfi_def_cfa %rbx, 16
  .cfi_offset %rbx, -16
  and $-64, %rsp
  push %rbp
  push %rbp
  .cfi_escape 0x10, 0x06, 0x0e, 0x40, 0x1c, 0x0d, 0xc0, 0xff, 0xff, 0xff, 0x1a, 0x0d, 0xf8, 0xff, 0xff, 0xff, 0x22
  xor %ebp, %ebp
  call *%rsi
  pop %rbp
  mov %rbx, %rsp
  pop %rbx
  ret
  .cfi_endproc
in_frame_without_table:
  push %rbp
  mov %rsp, %rbp
  call *%rsi
  pop %rbp
  ret
in_frame_with_wrong_table:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa %rbp, 16
  mov %rdx, %rbp
  call *%rsi
  pop %rbp
  ret
  .cfi_endproc
  .popsection
)");

void call_body(const Body* body) { (*body)(); }

TEST_F(Unwinding, FollowsAFrameThatIsFoundByAnotherRegister) {
  for (std::size_t turn = 0; turn < 3 * StackMemo::kMissesPerLesson && !HasFatalFailure(); ++turn)
    in_varying_frame(turn % 4 * 16, [&] { in_frame_found_by_rbx(&check, call_body); });
}

TEST_F(Unwinding, FollowsTheFramePointerOfCodeThatHasNoTable) {
  Addresses found;
  const Body body = [&] { found = ours(); };
  const Addresses outer = ours();
  in_frame_without_table(&body, call_body);
  ASSERT_GT(found.size(), outer.size());
  EXPECT_EQ(Addresses(found.end() - std::ssize(outer), found.end()), outer);
}

TEST_F(Unwinding, StopsWhereAWrongTableLeadsToMemoryThatCannotBeRead) {
  void* forbidden = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  Addresses found;
  const Body body = [&] { found = ours(); };
  for (const std::uintptr_t wrong : {0UL, 3UL, reinterpret_cast<std::uintptr_t>(forbidden), 1UL << 55, ~15UL}) {
    in_frame_with_wrong_table(&body, call_body, wrong);
    ASSERT_FALSE(found.empty());
    EXPECT_LT(static_cast<char*>(found.back()) - reinterpret_cast<char*>(in_frame_with_wrong_table), 16);
  }
}

// As readelf writes it.
std::string text_of(const Place& place) {
  constexpr std::array kNames{"u", "c", "rsp", "rbp", "rbx", "?"};
  const std::string name = kNames.at(static_cast<std::size_t>(place.from));
  return place.from == From::unchanged ? name : name + (place.offset < 0 ? "" : "+") + std::to_string(place.offset);
}

TEST_F(Unwinding, ReadsEveryRowOfTheSystemsLibrariesAsReadelfDoes) {
  const auto copies = std::make_unique<PageCopies>();
  for (const char* function : {"gnu_get_libc_version", "_ZSt9terminatev"}) {
    const LoadedModule module = module_at(dlsym(RTLD_DEFAULT, function));
    const std::string command = std::string("readelf -wN -wF ") + module.name;
    const std::unique_ptr<FILE, int (*)(FILE*)> listing(popen(command.c_str(), "r"), pclose);
    std::vector<std::string> columns;
    std::uintptr_t function_end = 0;
    int rows = 0;
    for (std::array<char, 400> line; std::fgets(line.data(), line.size(), listing.get()) != nullptr;) {
      std::istringstream stream(line.data());
      const std::vector<std::string> words{std::istream_iterator<std::string>(stream), {}};
      if (words.empty()) function_end = 0;
      if (words.size() == 6 && words[3] == "FDE") function_end = std::stoul(words[5].substr(21), nullptr, 16);
      if (!words.empty() && words[0] == "LOC") columns = words;
      if (words.size() != columns.size() || words.size() < 3 ||
          !(words[1].starts_with("rsp+") || words[1].starts_with("rbp+")))
        continue;
      const std::uintptr_t address = std::stoul(words[0], nullptr, 16);
      if (address >= function_end || words.back()[0] != 'c') continue;
      const FrameRule rule = read_rule(module, module.bias + address, *copies, 0);
      const std::map<std::string, Place> places{
          {"CFA", rule.top}, {"rbp", rule.frame}, {"rbx", rule.base}, {"ra", rule.return_address}};
      for (std::size_t column = 0; column < words.size(); ++column) {
        if (!places.contains(columns[column]) || words[column] == "exp") continue;
        ASSERT_EQ(text_of(places.at(columns[column])), words[column]) << module.name << ": " << line.data();
      }
      ++rows;
    }
    EXPECT_GT(rows, 10000) << module.name;
  }
}

#endif

}  // namespace
}  // namespace memtrace::runtime::unwind
