repo:
  namespace: memtrace
  api: v2.0
