// Gives a job that was read from an older file the meaning of the current format version.
#pragma once

#include "aggregator/model/job.h"

namespace memtrace::aggregator {

void upgrade(Job& job, std::int64_t version);

}  // namespace memtrace::aggregator
