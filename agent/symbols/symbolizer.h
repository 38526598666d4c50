// Names return addresses, on a node that has their modules' files.
#pragma once

#include "share/lib/container/image.h"
#include "share/lib/protocol/wire.pb.h"

namespace memtrace::agent {

// Answers for every module in the request, if only with the reason why it has no names.
wire::Names name_addresses(const wire::NameRequest& request, std::vector<container::Image> images = {});

}  // namespace memtrace::agent
