// ROCTx's two calls, which return the depth as AMD's do.
static __thread int depth;

int roctxRangePushA(const char* name) {
  (void)name;
  return depth++;
}

int roctxRangePop(void) { return depth == 0 ? -1 : --depth; }
