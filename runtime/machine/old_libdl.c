// A stand-in for the libdl of glibc 2.17, to link against. It is never loaded or installed.
// Linked against a glibc of 2.34 or later, these calls would ask for that one, and kill a program on any older.
#if defined(__x86_64__)
#define DEFINE(name, version) \
  void old_##name(void) {}    \
  __asm__(".symver old_" #name ", " #name "@@GLIBC_" version);
#else
#define DEFINE(name, version) \
  void old_##name(void) {}    \
  __asm__(".symver old_" #name ", " #name "@@GLIBC_2.17");
#endif

DEFINE(dladdr, "2.2.5")
DEFINE(dladdr1, "2.3.3")
DEFINE(dlopen, "2.2.5")
DEFINE(dlsym, "2.2.5")
