// The steps of a chain, before and after they are named.
#pragma once

#include "agent/holders/snapshot.h"
#include "share/lib/profile/holder_tables.h"

namespace memtrace::agent::holders {

struct Hop {
  NodeId node;
  Address entry;  // that its own holder points to, or 0
  Address exit;   // where its pointer to the next lies
};

struct Link {
  LinkKind kind = LinkKind::block;
  std::string name{};
  std::string owner{};
  std::optional<std::uint32_t> stack{};  // the ledger's
  Address size = 0;
  std::int64_t count = 1;
  std::size_t hop = 0;    // from the root, where it last came
  std::size_t round = 0;  // the hops after which it comes again
};

}  // namespace memtrace::agent::holders
