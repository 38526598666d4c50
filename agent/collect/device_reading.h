// Turns what a ledger holds of devices into its process's notes.
#pragma once

#include "agent/collect/ledger_reader.h"

namespace memtrace {

// A row whose stack is newer than the record's usage waits for the next reading. Throws as LedgerReader::read does.
void read_devices(const LedgerReader& ledger, ProcessRecord& record, double now_s);

}  // namespace memtrace
