#include "runtime/unwind/python.h"

#include <dlfcn.h>

#include <bit>
#include <cstring>

#include "runtime/bind/glibc.h"
#include "runtime/bind/loaded_modules.h"
#include "runtime/bind/rebind.h"

namespace memtrace::runtime::unwind {

// Offsets in CPython's own structures, from the headers of each version.
struct Python::Layout {
  unsigned minor;
  bool through_cframe;          // PyThreadState points to a _PyCFrame, and that to the frame
  std::uint16_t current_frame;  // in whichever of the two holds it
  std::uint16_t code;           // these in _PyInterpreterFrame
  std::uint16_t previous;
  std::uint16_t owner;       // in 3.11, is_entry
  std::uint16_t first_line;  // these in PyCodeObject
  std::uint16_t instructions;
};

namespace {

constexpr std::array<Python::Layout, 4> kLayouts{{
    {11, true, 8, 32, 48, 68, 72, 184},
    {12, true, 0, 0, 8, 70, 68, 192},
    {13, false, 72, 0, 8, 70, 68, 200},
    {14, false, 72, 0, 8, 74, 68, 208},
}};
// The same in each of them.
constexpr std::size_t kType = 8;
constexpr std::size_t kCFrame = 56;
constexpr std::size_t kInstruction = 56;
constexpr std::size_t kFileName = 112;
constexpr std::size_t kQualifiedName = 128;
constexpr char kOwnedByInterpreter = 3;  // from 3.12, such a frame stands between two groups
constexpr std::uintptr_t kReferenceTag = 1;

// None of these allocates or takes a lock.
struct {
  int (*is_initialized)();
  const void* (*thread_state)();
  int (*line_at)(const void* code, int offset);
  long (*length_of)(const void* text);
  std::uint32_t (*character_at)(const void* text, long index);
  const void* code_type;
} api;

template <typename T = const void*>
T field(const void* object, std::size_t offset) {
  T value;
  std::memcpy(&value, static_cast<const char*>(object) + offset, sizeof value);
  return value;
}

template <typename Pointer>
bool find(Pointer& pointer, const char* name) {
  pointer = reinterpret_cast<Pointer>(dlsym(RTLD_DEFAULT, name));
  return pointer != nullptr;
}

// Python's own conversion allocates, and libc's follows the program's locale.
void copy_as_utf8(const void* text, std::span<char> into) {
  std::size_t used = 0;
  for (long index = 0, length = api.length_of(text); index < length && used + 4 < into.size(); ++index) {
    const std::uint32_t point = api.character_at(text, index);
    const bool is_escaped_byte = point >= 0xdc80 && point <= 0xdcff;
    const int more = point < 0x80 || is_escaped_byte ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    into[used++] = static_cast<char>(more == 0 ? point : 0xff80 >> more | point >> 6 * more);
    for (int rest = more; rest-- > 0;) into[used++] = static_cast<char>(0x80 | (point >> 6 * rest & 0x3f));
  }
}

void describe(const ScriptFrame& frame, layout::Module& module) {
  copy_as_utf8(field(frame.code, kFileName), module.path);
  copy_as_utf8(field(frame.code, kQualifiedName), module.function);
  if (module.function[0] == '\0') module.function[0] = '?';
}

std::uint64_t identity_of(const void* code, const Python::Layout& layout) {
  const std::uint64_t mixed = reinterpret_cast<std::uintptr_t>(code) ^
                              std::rotl(field<std::uint64_t>(code, kFileName), 21) ^
                              std::rotl(field<std::uint64_t>(code, kQualifiedName), 42);
  return (mixed + field<std::uint32_t>(code, layout.first_line)) * 0x9e37'79b9'7f4a'7c15 << 1;
}

}  // namespace

bool Python::load() {
  if (layout_ != nullptr || first_to_define("_PyEval_EvalFrameDefault").name == nullptr) return true;
  const void* evaluator = nullptr;
  const unsigned long* version = nullptr;
  const void* only_without_the_gil = nullptr;
  const bool present = find(evaluator, "_PyEval_EvalFrameDefault");
  const bool usable = present && find(version, "Py_Version") && !find(only_without_the_gil, "_Py_DecRefShared") &&
                      find(api.is_initialized, "Py_IsInitialized") &&
                      find(api.thread_state, "PyGILState_GetThisThreadState") &&
                      find(api.line_at, "PyCode_Addr2Line") && find(api.length_of, "PyUnicode_GetLength") &&
                      find(api.character_at, "PyUnicode_ReadChar") && find(api.code_type, "PyCode_Type");
  forget_failed_lookup();
  if (!usable) return !present;

  Dl_info ignored;
  void* symbol = nullptr;
  dladdr1(evaluator, &ignored, &symbol, RTLD_DL_SYMENT);
  evaluator_ = reinterpret_cast<std::uintptr_t>(evaluator);
  evaluator_bytes_ = symbol == nullptr ? 0 : static_cast<const ElfW(Sym)*>(symbol)->st_size;
  for (const Layout& layout : kLayouts) {
    if (*version >> 16 == (3U << 8 | layout.minor)) __atomic_store_n(&layout_, &layout, __ATOMIC_RELEASE);
  }
  return layout_ != nullptr;
}

void Python::walk(std::span<ScriptFrame> buffer, RawStack& stack) const {
  // Once Python is finalizing, a daemon thread's state has been freed.
  const void* holder = api.is_initialized() != 0 ? api.thread_state() : nullptr;
  const Layout& layout = *layout_;
  if (holder != nullptr && layout.through_cframe) holder = field(holder, kCFrame);
  if (holder == nullptr) return;

  std::size_t depth = 0;
  const void* frame = field(holder, layout.current_frame);
  for (; frame != nullptr && depth < buffer.size(); frame = field(frame, layout.previous)) {
    const char owner = field<char>(frame, layout.owner);
    if (owner >= kOwnedByInterpreter) {
      if (depth > 0) buffer[depth - 1].ends_group = 1;
      continue;
    }
    const std::uintptr_t address = field<std::uintptr_t>(frame, layout.code) & ~kReferenceTag;
    const auto* code = reinterpret_cast<const void*>(address);
    if (code == nullptr || field(code, kType) != api.code_type) continue;
    const auto offset =
        static_cast<std::int32_t>(field<std::uintptr_t>(frame, kInstruction) - address - layout.instructions);
    buffer[depth++] = {code, identity_of(code, layout), offset, layout.minor == 11 ? owner : 0};
  }
  stack.script = buffer.first(depth);
  stack.cut |= frame != nullptr;
}

Call Python::call_of(const ScriptFrame& frame) {
  const int line = api.line_at(frame.code, frame.offset);
  return {
      .module = {}, .address = static_cast<std::uint64_t>(line > 0 ? line : 0), .script = &frame, .describe = describe};
}

}  // namespace memtrace::runtime::unwind
