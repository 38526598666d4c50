// The job file: one HDF5 file for the whole job.
#pragma once

#include <filesystem>

#include "aggregator/model/job.h"

namespace memtrace::aggregator {

// The file's bytes.
std::string encode_job(const Job& job);

// Throws UserError if the file is missing, is not memtrace's, is damaged, or is from a newer version.
Job read_job(const std::filesystem::path& path);
// The same, for its `facts` and `finished` alone.
Job read_job_facts(const std::filesystem::path& path);

}  // namespace memtrace::aggregator
