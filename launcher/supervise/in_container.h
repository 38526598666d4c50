// What a supervisor does when it runs inside a container itself.
#pragma once

#include "share/lib/job/identity.h"
#include "share/lib/os/descriptor.h"

namespace memtrace::cli {

// If a launcher started the container, and its variables were not let in.
void warn_of_hidden_launcher(const job::Identity& identity);

// The image is unmounted when its first process ends, and helpers that serve other ranks would lose their own code.
// So this waits until the helper at the socket's other end has gone, or we are told to end. Elsewhere it does nothing.
void keep_container_for(const os::Descriptor& helper);

}  // namespace memtrace::cli
