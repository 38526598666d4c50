#include "habits.h"

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

namespace memtrace::generated {
namespace {

using Blocks = std::deque<Heap::Block>;

void give_all(Heap& heap, Blocks& blocks) {
  for (const Heap::Block block : std::exchange(blocks, {})) heap.give(block);
}

void give_one(Heap& heap, Blocks& blocks, std::size_t index) {
  heap.give(std::exchange(blocks[index], blocks.back()));
  blocks.pop_back();
}

// Blocks of one size or of many, so many in a step.
struct Flow {
  int line;
  double per_step;
  double size;
  double spread;

  Flow(const Setting& at, double bytes_per_step, double fewest = 0.5, double most = 12)
      : line(at.line),
        per_step(at.dice.around(fewest, most)),
        size(std::max(bytes_per_step / per_step, 16.0)),
        spread(at.dice.one_in(2) ? 0 : 0.7) {}

  [[nodiscard]] double any_size(Dice& dice) const { return size * dice.between(1 - spread, 1 + spread); }
  void into(Blocks& blocks, Heap& heap, Dice& dice) const {
    for (int left = dice.count_of(per_step); left > 0; --left) blocks.push_back(heap.take(line, any_size(dice)));
  }
};

// Blocks that live for a while, of which one in `lost_one_in` is never freed from step `from` on.
Starter turnover(const Flow& flow, double life, bool is_random, double lost_one_in = INFINITY, double from = 0) {
  return [=](Dice dice, bool leaks) -> Step {
    return [=, due = std::multimap<double, Heap::Block>()](Heap& heap, int step) mutable {
      while (!due.empty() && due.begin()->first <= step) heap.give(due.extract(due.begin()).mapped());
      for (int left = dice.count_of(flow.per_step); left > 0; --left) {
        const double size = flow.any_size(dice);
        if (leaks && step >= from && dice.one_in(lost_one_in)) {
          heap.take(flow.line, size);
        } else if (life == 0) {
          heap.borrow(flow.line, size);
        } else {
          due.emplace(step + (is_random ? -life * std::log(dice.between(1e-9, 1)) : life), heap.take(flow.line, size));
        }
      }
    };
  };
}

// A batch is built for part of each period, and freed at its end.
Starter batches(const Setting& at, const Flow& flow, double period, double lost_one_in = INFINITY) {
  return [=, filling = at.dice.between(0.3, 1.3), phase = at.dice.between(0, period)](Dice dice, bool leaks) -> Step {
    return [=, batch = Blocks()](Heap& heap, int step) mutable {
      const double within = std::fmod(step + phase, period);
      if (within < 1) {
        std::erase_if(batch, [&](Heap::Block) { return leaks && dice.one_in(lost_one_in); });
        give_all(heap, batch);
      }
      if (within < filling * period) flow.into(batch, heap, dice);
    };
  };
}

// One block that is made again whenever the size that is needed passes its own.
Starter one_block(int line, const std::function<double(int step, Dice& dice, bool leaks)>& needed, double factor) {
  return [=](Dice dice, bool leaks) -> Step {
    return [=, block = Heap::Block(), size = 0.0](Heap& heap, int step) mutable {
      const double wanted = needed(step, dice, leaks);
      if (wanted <= size) return;
      size = std::max(wanted, size * factor);
      heap.give(std::exchange(block, heap.take(line, size)));
    };
  };
}

Starter ramp(const Setting& at) {
  const double until = at.steps * at.dice.between(0.005, 0.8);
  return [=, flow = Flow(at, at.bytes / until)](Dice dice, bool) -> Step {
    return [=, kept = Blocks()](Heap& heap, int step) mutable {
      if (step < until) flow.into(kept, heap, dice);
    };
  };
}

Starter temporaries(const Setting& at) { return turnover(Flow(at, at.bytes), 0, false); }

Starter queue(const Setting& at) {
  const double life = at.dice.around(1, at.steps * 0.75);
  return turnover(Flow(at, at.bytes / life), life, false);
}

Starter random_lives(const Setting& at) {
  const double life = at.dice.around(1, at.steps / 4.0);
  return turnover(Flow(at, at.bytes / life), life, true);
}

Starter saw(const Setting& at) {
  const double period = at.steps / at.dice.around(2.2, 60);
  return batches(at, Flow(at, at.bytes / period), period);
}

Starter evicting_cache(const Setting& at) {
  const double filling = at.steps * at.dice.between(0.03, 0.75);
  const Flow flow(at, at.bytes / filling);
  return [=](Dice dice, bool) -> Step {
    return [=, entries = Blocks()](Heap& heap, int) mutable {
      while (static_cast<double>(entries.size()) > flow.per_step * filling)
        give_one(heap, entries, dice.below(entries.size()));
      flow.into(entries, heap, dice);
    };
  };
}

// It has random keys, and is 95% full or more by the end.
Starter memo(const Setting& at) {
  const double filling = at.steps / at.dice.around(3, 30);
  const Flow flow(at, at.bytes / filling, 2);
  return [=](Dice dice, bool) -> Step {
    return [=, known = std::vector<bool>(static_cast<std::size_t>(flow.per_step * filling))](Heap& heap, int) mutable {
      for (int left = dice.count_of(flow.per_step); left > 0; --left) {
        const int key = dice.below(known.size());
        if (!known[key]) heap.take(flow.line, flow.any_size(dice));
        known[key] = true;
      }
    };
  };
}

Starter phases(const Setting& at) {
  std::map<int, double> sizes{{0, at.bytes * at.dice.between(0, 1)}};
  for (int more = at.dice.below(5); more > 0; --more) sizes[at.dice.below(at.steps)] = at.bytes * at.dice.between(0, 1);
  return [=, line = at.line, count = static_cast<int>(at.dice.around(1, 50))](Dice, bool) -> Step {
    return [=, workspace = Blocks()](Heap& heap, int step) mutable {
      if (!sizes.contains(step)) return;
      give_all(heap, workspace);
      for (int left = count; left > 0; --left) workspace.push_back(heap.take(line, sizes.at(step) / count));
    };
  };
}

Starter walk(const Setting& at) {
  const double most = at.dice.around(50, 400);
  return [=, line = at.line, size = at.bytes / most, stride = most * at.dice.around(0.02, 0.2),
          is_stack = at.dice.one_in(2)](Dice dice, bool) -> Step {
    return [=, wanted = most / 2, held = Blocks()](Heap& heap, int) mutable {
      wanted = std::clamp(wanted + dice.between(-stride, stride), 0.0, most);
      while (held.size() < static_cast<std::size_t>(wanted)) held.push_back(heap.take(line, size));
      while (held.size() > static_cast<std::size_t>(wanted))
        give_one(heap, held, is_stack ? held.size() - 1 : dice.below(held.size()));
    };
  };
}

// A few steps of a solver, which are freed when it has converged. Then comes other work.
Starter history(const Setting& at) {
  const int count = 4 + at.dice.below(9);
  const int every = static_cast<int>(at.steps * at.dice.between(0.5, 0.95)) / count;
  return [=, line = at.line, size = at.bytes / count, parts = 1 + at.dice.below(3)](Dice, bool) -> Step {
    return [=, kept = Blocks()](Heap& heap, int step) mutable {
      if (step == count * every) give_all(heap, kept);
      if (step > count * every + 1 && step % 2 == 0) heap.borrow(line + 1, std::max<double>(size, 2 << 20));
      for (int left = parts; left > 0 && step < count * every && step % every == every / 2; --left)
        kept.push_back(heap.take(line, size / parts));
    };
  };
}

// Input becomes output, block by block.
Starter conversion(const Setting& at) {
  const int each = 1 + at.dice.below(4);
  return [=, line = at.line, steps = at.steps, size = at.bytes / at.steps / each](Dice, bool) -> Step {
    return [=, input = Blocks()](Heap& heap, int step) mutable {
      for (int left = steps * each; step == 0 && left > 0; --left) input.push_back(heap.take(line, size));
      for (int left = each; left > 0; --left) {
        give_one(heap, input, input.size() - 1);
        heap.take(line + 1, size);
      }
    };
  };
}

// It is as large as the largest message so far.
Starter scratch(const Setting& at) {
  return one_block(
      at.line, [bytes = at.bytes](int, Dice& dice, bool) { return bytes * dice.between(0, 1); },
      at.dice.one_in(2) ? 1 : 1.5);
}

Starter filled_vector(const Setting& at) {
  const double until = at.steps * at.dice.between(0.02, 0.25);
  return one_block(
      at.line, [=, bytes = at.bytes](int step, Dice&, bool) { return bytes * std::min(step / until, 1.0); }, 2);
}

// The leaks.

Starter steady(const Setting& at) {
  const double from = at.dice.one_in(2) ? 0 : at.steps * at.dice.between(0, 0.7);
  return [=, flow = Flow(at, at.bytes / (at.steps - from))](Dice dice, bool leaks) -> Step {
    return [=, lost = Blocks()](Heap& heap, int step) mutable {
      if (leaks && step >= from) flow.into(lost, heap, dice);
    };
  };
}

// Its line freed all its blocks, until the last 7 to 50% of the run, or the last 3 s if that is longer.
Starter late(const Setting& at) {
  const double length = std::max(at.steps * at.dice.around(0.07, 0.5), 3 / at.step_s);
  return turnover(Flow(at, at.bytes / length, 2), 0, false, 1, at.steps - length);
}

Starter among_turnover(const Setting& at) {
  const double one_in = at.dice.around(2, 30);
  const double life = at.dice.one_in(3) ? 0 : at.dice.around(1, at.steps / 12.0);
  return turnover(Flow(at, at.bytes * one_in / at.steps, 4, 24), life, at.dice.one_in(2), one_in);
}

Starter among_batches(const Setting& at) {
  const double one_in = at.dice.around(2, 30);
  return batches(at, Flow(at, at.bytes * one_in / at.steps, 6, 24), at.steps / at.dice.around(5, 50), one_in);
}

Starter bursts(const Setting& at) {
  const int count = static_cast<int>(at.dice.around(5, 40));
  const int every = at.steps / count;
  return [=, line = at.line, size = at.bytes / count, parts = 1 + at.dice.below(8), phase = at.dice.below(every)](
             Dice, bool leaks) -> Step {
    return [=](Heap& heap, int step) {
      for (int left = parts; left > 0 && step % every == phase; --left) {
        if (leaks) heap.take(line, size / parts);
        if (!leaks) heap.borrow(line, size / parts);
      }
    };
  };
}

Starter growing(const Setting& at, double from, double factor) {
  const double per_step = at.bytes / (at.steps - from);
  return one_block(
      at.line, [=](int step, Dice&, bool leaks) { return leaks ? 64 + per_step * (step - from) : 64; }, factor);
}

Starter reallocated(const Setting& at) {
  return growing(at, at.dice.one_in(2) ? 0 : at.steps * at.dice.between(0, 0.7), 1);
}

Starter vector(const Setting& at) { return growing(at, 0, at.dice.one_in(2) ? 1.5 : 2); }

// A queue whose reader is slower than its writer.
Starter backlog(const Setting& at) {
  const double read = at.dice.between(0.2, 0.9);
  return [=, flow = Flow(at, at.bytes / (1 - read) / at.steps, 4)](Dice dice, bool leaks) -> Step {
    return [=, waiting = Blocks()](Heap& heap, int) mutable {
      for (int left = leaks ? dice.count_of(read * flow.per_step) : INT32_MAX; left > 0 && !waiting.empty(); --left) {
        heap.give(waiting.front());
        waiting.pop_front();
      }
      flow.into(waiting, heap, dice);
    };
  };
}

constexpr std::array<Habit, 13> kHealthy{{{"ramp", ramp},
                                          {"temporaries", temporaries},
                                          {"queue", queue},
                                          {"random lives", random_lives},
                                          {"saw", saw},
                                          {"evicting cache", evicting_cache},
                                          {"memo", memo},
                                          {"phases", phases},
                                          {"walk", walk},
                                          {"history", history},
                                          {"conversion", conversion},
                                          {"scratch", scratch},
                                          {"filled vector", filled_vector}}};

constexpr std::array<Habit, 8> kLeaky{{{"steady", steady},
                                       {"late", late},
                                       {"among turnover", among_turnover},
                                       {"among batches", among_batches},
                                       {"bursts", bursts},
                                       {"reallocated", reallocated},
                                       {"vector", vector},
                                       {"backlog", backlog}}};

}  // namespace

std::span<const Habit> healthy_habits() { return kHealthy; }
std::span<const Habit> leaky_habits() { return kLeaky; }

}  // namespace memtrace::generated
