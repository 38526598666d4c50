// What matters most of a rank, in few bytes: how it stands, and its largest stacks, but not their history.
#pragma once

#include "agent/history/rank_record.h"

namespace memtrace::agent {

// As a full state. It has fewer stacks if that makes it fit.
wire::Update encode_brief(const RankRecord& record, std::size_t most_bytes);

}  // namespace memtrace::agent
