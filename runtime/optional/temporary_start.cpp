#include "runtime/optional/optional_hooks.h"
[[gnu::constructor]] static void after_load() { memtrace::runtime::prepare_optional_hooks(); }
