#include "agent/text/user_error.h"
#include "launcher/commands/commands.h"

namespace memtrace {

int system_command(const GivenOptions& /*options*/) {
  throw UserError("`memtrace system` is not in this release", "write `memtrace run system` if you meant a program");
}

}  // namespace memtrace
