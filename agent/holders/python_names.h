// Names the steps of a chain that lead through Python's objects. Pointers come from the snapshot. Texts and sizes come
// from the process, which is running again: those of a live object do not change.
#pragma once

#include "agent/holders/hop.h"
#include "agent/holders/python_heap.h"

namespace memtrace::agent::holders {

class PythonNames {
 public:
  PythonNames(const Python& python, const Snapshot& snapshot, const RemoteMemory& memory);

  // `hops` run towards the block. Names the first, with those that are only its parts, and returns how many those are.
  // Returns 0 if the first is nothing of Python's.
  std::size_t name(std::span<const Hop> hops, std::vector<Link>& links) const;

  struct Offsets;

 private:
  [[nodiscard]] Address pointer(Address at) const { return snapshot_.pointer_at(at); }
  [[nodiscard]] bool is_object(const Hop& hop) const;
  [[nodiscard]] bool has_flag(Address object, int bit) const;
  [[nodiscard]] std::string text_of(Address string) const;
  [[nodiscard]] std::string c_text(Address address) const;
  [[nodiscard]] std::string type_name(Address type) const;

  struct Entries {
    Address first = 0;  // key
    Address step = 0;
    Address count = 0;
  };
  [[nodiscard]] Entries entries_of(Address keys) const;
  [[nodiscard]] std::string key_for_value(Address keys, Address values, Address slot) const;
  [[nodiscard]] std::optional<std::string> key_in_dict(std::span<const Hop> hops) const;
  [[nodiscard]] std::string module_name(Address dict) const;
  [[nodiscard]] std::string member_at(Address type, Address offset) const;
  [[nodiscard]] Link local_at(const Hop& hop) const;
  [[nodiscard]] std::pair<Link, std::size_t> attribute_of(std::span<const Hop> hops, Address type) const;

  const Python& python_;
  const Snapshot& snapshot_;
  const RemoteMemory& memory_;
  const Offsets& offsets_;
};

}  // namespace memtrace::agent::holders
