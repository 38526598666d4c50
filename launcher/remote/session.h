// One attach, from the moment that the ranks are known until they have been let go.
#pragma once

#include "launcher/remote/find_job.h"

namespace memtrace::cli {

// Records until the duration is over, a signal comes, `ctl stop` is given or the job ends. Tells the user how it goes.
// Returns the job file. Throws UserError if no rank could be attached to.
std::string record_attached(Nodes& nodes, const FoundJob& job, const wire::Settings& settings);

// For ranks that are in a paused collection: resumes that, and pauses it again at the end. Returns its file.
std::string resume_attached(Nodes& nodes, const FoundJob& job, const wire::Settings& settings);

// Warns of each target that has a problem, or throws UserError if all have.
void report_problems(const std::vector<wire::Target>& targets, const char* verb);

std::map<std::string, wire::ToAttacher> requests_for(const std::vector<wire::Target>& targets,
                                                     const wire::ToAttacher& request);

}  // namespace memtrace::cli
