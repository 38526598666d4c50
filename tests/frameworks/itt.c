// ITT's tasks and pauses, through its real header and static library.
#include <ittnotify.h>

#include "../programs/scenario.h"

static void keep(long mebibytes) { escape(malloc(mebibytes * MIB)); }

int main(void) {
  __itt_domain* early = __itt_domain_create("early");
  __itt_task_begin(early, __itt_null, __itt_null, __itt_string_handle_create("outer"));
  keep(1);
  __itt_domain* late = __itt_domain_create("late");
  for (int call = 0; call < 10000; ++call) {
    __itt_task_begin(late, __itt_null, __itt_null, __itt_string_handle_create("inner"));
    if (call == 0) keep(2);
    __itt_task_end(late);
  }
  __itt_task_begin_fn(late, __itt_null, __itt_null, keep);
  __itt_counter_inc(__itt_counter_create("not followed", "late"));
  __itt_task_end(late);
  __itt_pause();
  keep(8);
  __itt_resume();
  __itt_task_end(early);
  return 0;
}
