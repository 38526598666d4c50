// The wording that the text views share. All of it is safe to print on a terminal.
#pragma once

#include "launcher/views/report.h"
#include "launcher/views/text_table.h"

namespace memtrace::cli {

// "4 ranks on 2 nodes, 48 s, peak 1.9 GiB on rank 2 (median rank 310 MiB)"
std::string headline(const Report& report);

// "Rank 2 was killed by signal 9 (Killed) after 12 s", or empty if no rank failed.
std::string failure_line(const Job& job);

// Whether it failed, was ended from outside, or died with its memtrace.
bool was_cut_short(const Report& report);

// "exit 0", "signal 9", "running"
std::string end_phrase(const End& end);

std::string size_phrase(const std::optional<Bytes>& bytes);
std::string size_phrase(const analysis::Estimate& bytes);
std::string count_phrase(const analysis::Estimate& count);

constexpr std::size_t kLongestName = 60;
// A long one loses its template arguments and outer scopes before anything of its own name.
std::string name_phrase(std::string_view function, std::size_t limit = kLongestName);
std::string function_phrase(const analysis::NamedFrame& frame);
// "array grid::psi", "array 2 of 3", or empty.
std::string array_phrase(const analysis::ArrayName& array);
// "halo.c:41", or the module where there is no line.
std::string place_phrase(const analysis::NamedFrame& frame);

// "via xmalloc [hdf5]"
std::string origin_phrase(const analysis::Site& site);
// "static data grid", "files in RAM /dev/shm/batch-*"
std::string owner_phrase(const analysis::NamedOwner& owner);
// A figure of the site: bytes, or a number of objects.
std::string amount_phrase(const analysis::Site& site, const analysis::Estimate& amount);
// "+4.2 MiB/s", in whichever unit of time gives a figure that can be read.
std::string pace_phrase(double per_s, bool of_objects = false);
// "the cgroup's limit of 4.0 GiB"
std::string limit_phrase(std::int64_t limit, LimitSource source);

// "500M" or "4G", as Slurm's options take it.
std::string slurm_size(Bytes bytes);
// The words as a shell would take them.
std::string command_phrase(const std::vector<std::string>& words);

// One row for each frame from the site outward. An interpreter's own frames are left out among Python's.
void add_call_path(TextTable& table, const analysis::NamedStack& stack, const analysis::Place& site, std::size_t limit);
// One line for each: its size, then its site.
std::string share_lines(const analysis::Sites& sites, const std::vector<analysis::Share>& shares, std::size_t indent,
                        const char* sign = "");
// One line for each: its size, what it is, and its line.
std::string owner_lines(std::span<const analysis::OwnerShare> shares, std::size_t indent);
// "only 2.1 MiB resident", or empty if nearly all of the site's bytes at the peak were.
std::string untouched_phrase(const Report& report, std::size_t site);

// Breaks a sentence into lines that fit a terminal.
std::string wrapped(std::string_view text, std::size_t indent);
// Without those that the lines of these gaps have said.
std::string warning_lines(const std::vector<std::string>& warnings, const std::vector<analysis::JobGap>& said = {});
std::string gap_lines(const std::vector<analysis::JobGap>& gaps, std::size_t indent);
std::string gap_lines(const std::vector<FileGap>& gaps);

}  // namespace memtrace::cli
