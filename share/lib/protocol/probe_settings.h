// The options of devices and host telemetry. Each throws UserError.
#pragma once

#include <string_view>

#include "share/lib/protocol/wire.pb.h"

namespace memtrace::protocol {

void apply_devices(wire::Settings& settings, std::string_view value);
void apply_host_probes(wire::Settings& settings, std::string_view value);
void apply_node_probes(wire::Settings& settings, std::string_view value);
void apply_probed_pid(wire::Settings& settings, std::string_view value);
void apply_probe_frequency(wire::Settings& settings, std::string_view value);

}  // namespace memtrace::protocol
