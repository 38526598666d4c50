// What is sent of a rank of a very large job while another of its node is like it: aggregator/model/outlines.h.
#pragma once

#include "agent/history/rank_record.h"

namespace memtrace::agent {

// A full state with no process.
wire::Update encode_outline(const RankRecord& record);

}  // namespace memtrace::agent
