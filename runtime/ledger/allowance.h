// The memory that a process's ledger and tables may take. Every page of theirs is asked for here.
#pragma once

#include <cstddef>
#include <cstdint>

namespace memtrace::runtime::allowance {

// Of the 32 MiB that a process may cost. The unwinder's caches, its stacks and the filters have fixed sizes.
constexpr std::size_t kUsual = 22 << 20;
constexpr std::size_t kLeast = 2 << 20;
constexpr std::size_t kUnbounded = std::size_t{1} << 40;

// For a new ledger, which is otherwise unbounded. `memory_limit` is the process's share of its job's, or 0.
// The allowance is at most a 32nd of that, and of `ulimit -v` and `-d`, which the program may lower at any time.
void bound(std::uint64_t memory_limit);
void lift();

[[nodiscard]] bool take(std::size_t bytes);
void give_back(std::size_t bytes);

// Where the agent reads what the tables hold, or null. A table that grows says so first, as that takes a while.
inline constinit std::int64_t* published_tables = nullptr;

// As it was when memory was last taken.
[[nodiscard]] std::size_t whole();

// What one table of live blocks may take.
inline std::size_t for_one_table() { return whole() / 7; }

}  // namespace memtrace::runtime::allowance
