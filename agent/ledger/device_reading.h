// Turns what a ledger holds of devices into its process's tables.
#pragma once

#include "agent/ledger/ledger_reader.h"

namespace memtrace::agent {

// A row whose stack is newer than the record's usage waits for the next reading. Throws as LedgerReader::read does.
void read_devices(const LedgerReader& ledger, ProcessRecord& record, double now_s);

}  // namespace memtrace::agent
