// Built several times. Copies with other NAMEs have the same code at the same addresses, but frames of other sizes.
#include "scenario.h"

KEEP void* NAME(void) {
  char frame[FRAME];
  touched(frame, 1);
  return escape(malloc(FRAME));  // line: plugin
}

void* plugin_allocate(void) { return escape(NAME()); }
