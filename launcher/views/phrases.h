// The wording that the summary and the text report share. All of it is safe to print on a terminal.
#pragma once

#include "launcher/views/report.h"

namespace memtrace {

// "4 ranks on 2 nodes, 48 s, peak 1.9 GiB on rank 2 (median rank 310 MiB)"
std::string headline(const Report& report);

// "Rank 2 was killed by signal 9 (Killed) after 12 s", or empty if no rank failed.
std::string failure_line(const Job& job);

// "exit 0", "signal 9", "running"
std::string end_phrase(const End& end);

std::string size_phrase(const std::optional<Bytes>& bytes);
std::string size_phrase(const Estimate& bytes);
std::string count_phrase(const Estimate& count);

std::string function_phrase(const NamedFrame& frame);
// "halo.c:41", or the module where there is no line.
std::string place_phrase(const NamedFrame& frame);

std::string warning_lines(const std::vector<std::string>& warnings);

}  // namespace memtrace
