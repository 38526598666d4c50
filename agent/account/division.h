// Gives each resident page of one process an owner, from its areas and from what its ledger knows of them.
#pragma once

#include <functional>

#include "agent/account/account.h"
#include "agent/account/area_roles.h"
#include "agent/account/static_data.h"
#include "agent/ledger/ledger_reader.h"
#include "share/lib/proc/proc.h"

namespace memtrace::agent {

// Anonymous pages that a fork shares are the parent's in full, and a child has only those that are its alone.
enum class Kinship : std::uint8_t { alone, parent, child };

struct ProcessView {
  std::vector<proc::Area> areas;
  std::vector<AreaRole> roles;
  Kinship kinship = Kinship::alone;
  std::int64_t threads = 1;
  Bytes before_attach = 0;  // the anonymous memory that it had then

  // From its ledger.
  std::span<const Usage> usage{};
  std::vector<PlacedBlock> large{};
  std::map<std::uint64_t, FrameId> started_threads{};  // by an address in the stack
  FrameId pinned_by = kRootFrame;
  Bytes own = 0;

  // Of the processes that it was forked from.
  std::vector<PlacedBlock> inherited{};
  Bytes inherited_pool = 0;

  std::function<Bytes(std::uint64_t start, std::uint64_t end, proc::Pages)> pages_in{};
  std::function<const StaticData&(const proc::Area&)> static_data_of{};
};

struct Division {
  Account account;
  std::vector<Residency> residency;
  Bytes pool = 0;  // its anonymous memory outside large blocks, stacks and static data
  // How far its anonymous PSS is above what the account has of that.
  Bytes kin_share = 0;
  Bytes swap = 0;
  Bytes huge_pages = 0;
};

// The kernel cannot tell a small live block from a freed one, so small blocks are taken to be resident.
Division divide(const ProcessView& process);

// The same walk as `smaps_rollup` would sum it, with the files that are not needed.
proc::PageTotals totals_of(const std::vector<proc::Area>& areas, const std::vector<AreaRole>& roles);

}  // namespace memtrace::agent
