// Lines that all grow alike, and whose blocks are kept in different ways. A function's name begins with the right
// answer: lost, held, mixed, or hidden where the program can still reach a block but has no plain pointer to it.
// It takes a count of steps, the microseconds that each sleeps, and how to end. It also ends once the file `go` exists.
#include <dlfcn.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "scenario.h"

constexpr std::size_t kBytes = 16000;

struct Link {
  Link* next;
  void* block;
};

struct Observer {
  virtual ~Observer() = default;
  std::vector<void*> seen;
};

// A pointer at this place survives the free of what it lies in.
struct Note {
  void* unused[4];
  void* block;
};

std::vector<void*> history;
std::map<int, void*> by_step;
Link* first_link;
std::unique_ptr<Observer> observer;
thread_local std::vector<void*> of_this_thread;
std::vector<void*> every_other;
std::vector<void*> mappings;
std::vector<Note*> dangling;
std::vector<double*> from_one;
std::vector<std::uintptr_t> tagged;
std::vector<char*> middles;
void** in_a_mapping;
void** kept_from_forks;
std::atomic<int> step;

// Each site's block has a size of its own, or the compiler would make one function of several.
// NOLINTBEGIN(bugprone-macro-parentheses): it defines a function
#define SITE(name) \
  KEEP void* name() { return escape(calloc(1, kBytes + 16 * __LINE__)); }
// NOLINTEND(bugprone-macro-parentheses)

SITE(held_by_vector)
SITE(held_by_map)
SITE(held_by_list)
SITE(held_by_object)
SITE(held_by_thread_local)
SITE(held_by_main)
SITE(held_by_other_thread)
SITE(held_by_its_middle)
SITE(held_by_mapping)
SITE(held_by_memory_kept_from_forks)
SITE(lost_outright)
SITE(lost_in_a_ring)
SITE(lost_behind_a_lost_block)
SITE(lost_but_for_freed_memory)
SITE(lost_on_other_thread)
SITE(mixed_halves)
SITE(hidden_counted_from_one)
SITE(hidden_by_a_tag)

KEEP void* held_mapping() {
  return touched(mmap(nullptr, 4 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}
KEEP void* lost_mapping() {
  return touched(mmap(nullptr, 5 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}

KEEP void lose_some() {
  lost_outright();
  lost_mapping();
  auto* one = static_cast<Link*>(lost_in_a_ring());
  one->next = static_cast<Link*>(lost_in_a_ring());
  one->next->next = one;
  escape(new Link{nullptr, lost_behind_a_lost_block()});
  escape(one);
}

// They come from the arena of a thread that allocates no more, so that none is handed out again. Of each size, the
// first to be freed go to a cache. Then the small ones go to a fast bin, and the others are marked as free.
KEEP std::vector<Note*> make_notes(std::size_t count) {
  static std::vector<Note*> notes;
  static std::atomic<bool> are_made;
  notes.resize(count);
  std::thread([] {
    for (std::size_t index = 0; index < notes.size(); ++index)
      notes[index] = static_cast<Note*>(calloc(index % 2 == 0 ? 2 : 5, sizeof(Note)));
    are_made = true;
    pause();
  }).detach();
  while (!are_made) usleep(1000);
  return std::move(notes);
}

KEEP void leave_in_freed_memory(std::vector<Note*>& spare) {
  constexpr std::size_t kEachStep = 2;
  for (std::size_t count = 0; count < kEachStep && !spare.empty(); ++count) {
    Note* note = spare.back();
    spare.pop_back();
    note->block = lost_but_for_freed_memory();
    dangling.push_back(note);
    free(escape(note));
  }
}

KEEP void keep_some(int now) {
  history.push_back(held_by_vector());  // line: history
  by_step[now] = held_by_map();
  first_link = new Link{first_link, held_by_list()};  // line: link
  observer->seen.push_back(held_by_object());
  of_this_thread.push_back(held_by_thread_local());
  middles.push_back(static_cast<char*>(held_by_its_middle()) + kBytes / 2);
  in_a_mapping[now] = held_by_mapping();
  kept_from_forks[now] = held_by_memory_kept_from_forks();
  mappings.push_back(held_mapping());
  from_one.push_back(static_cast<double*>(hidden_counted_from_one()) - 1);
  tagged.push_back(reinterpret_cast<std::uintptr_t>(hidden_by_a_tag()) | std::uintptr_t{0xabc} << 52);
  void* half = mixed_halves();
  if (now % 2 == 0) every_other.push_back(half);
}

KEEP void work_beside() {
  std::vector<void*> kept;
  for (int done = 0;; usleep(1000)) {
    for (; done < step; ++done) {
      kept.push_back(held_by_other_thread());
      lost_on_other_thread();
    }
    escape(&kept);
  }
}

int main(int argc, char** argv) {
  CHECK(argc == 4);
  const int steps = atoi(argv[1]);
  const std::size_t table_bytes = steps * sizeof(void*);
  in_a_mapping =
      static_cast<void**>(mmap(nullptr, table_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  kept_from_forks = static_cast<void**>(valloc(table_bytes + 4096));
  CHECK(madvise(kept_from_forks, table_bytes, MADV_DONTFORK) == 0);
  observer = std::make_unique<Observer>();
  std::vector<Note*> spare = make_notes(2 * static_cast<std::size_t>(steps));
  std::vector<void*> of_main;
  std::thread(work_beside).detach();
  announce(0);

  for (; step < steps && access("go", F_OK) != 0; ++step) {
    keep_some(step);
    of_main.push_back(held_by_main());
    escape(&of_main);
    lose_some();
    leave_in_freed_memory(spare);
    usleep(atoi(argv[2]));
  }
  if (is(argv[3], "return")) return 0;
  // For other checkers, which would look only after the destructors.
  usleep(50000);
  if (void* check = dlsym(RTLD_DEFAULT, "__lsan_do_leak_check")) reinterpret_cast<void (*)()>(check)();
  _exit(0);
}
