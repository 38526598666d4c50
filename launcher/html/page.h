// The HTML report: the page that was put together at build time from share/report, with one job's data in it.
#pragma once

#include "launcher/output/sink.h"
#include "launcher/views/report.h"

namespace memtrace::cli {

void write_page(const Report& report, Sink& sink);

}  // namespace memtrace::cli
