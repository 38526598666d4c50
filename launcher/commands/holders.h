// `ctl holders`: has the ranks that leak scanned, and shows what holds their blocks.
#pragma once

#include <functional>

#include "launcher/commands/reading.h"

namespace memtrace::cli {

// Throws UserError if the collection does not answer.
using SendRequest = std::function<wire::Answers(const wire::ControlRequest&)>;

int scan_for_holders(wire::ControlRequest request, const ControlArguments& arguments, const SendRequest& send);

}  // namespace memtrace::cli
