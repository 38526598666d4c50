#include "runtime/unwind/eh_frame.h"

#include <algorithm>

#include "runtime/unwind/frame_program.h"

namespace memtrace::runtime::unwind {
namespace {

// Searches .eh_frame_hdr, a sorted list of functions. The entry of the last that starts at or before `address`, or 0.
std::uintptr_t find_entry(TableReader& reader, std::uintptr_t address) {
  constexpr std::uint8_t kOffsetsFromIndex = 0x3b;  // the only encoding that linkers give the list
  struct Header {
    std::uint8_t version, entries_encoding, count_encoding, list_encoding;
  };
  struct Row {
    std::int32_t function, entry;
  };
  const std::uintptr_t index = reader.position();
  const auto header = reader.take<Header>();
  if (header.version != 1 || header.list_encoding != kOffsetsFromIndex) return 0;
  const std::uintptr_t entries = reader.take_pointer(header.entries_encoding);
  const std::size_t count = reader.take_pointer(header.count_encoding);
  const std::uintptr_t list = reader.position();
  if (count == 0) return 0;
  const auto row = [&](std::size_t number) {
    reader.seek(list + number * sizeof(Row));
    return reader.take<Row>();
  };
  // Nothing says where the entries end, but that of the last function is among the last.
  reader.loan().allow({std::min(index, entries), std::max(list + count * sizeof(Row), index + row(count - 1).entry)});

  std::size_t low = 0;
  for (std::size_t high = count; high - low > 1;) {
    const std::size_t middle = low + (high - low) / 2;
    (index + row(middle).function <= address ? low : high) = middle;
  }
  return index + row(low).entry;
}

// Where the record ends.
std::uintptr_t take_length(TableReader& reader) {
  std::uint64_t length = reader.take<std::uint32_t>();
  if (length == UINT32_MAX) length = reader.take<std::uint64_t>();
  return reader.position() + length;
}

// The common information entry, which many functions share.
struct Common {
  FrameProgram program;
  bool entries_have_extras = false;
};

Common take_common(TableReader& reader) {
  Common common;
  FrameProgram& program = common.program;
  program.prologue.end = take_length(reader);
  if (reader.take<std::uint32_t>() != 0) reader.fail();
  const auto version = reader.take<std::uint8_t>();
  std::array<char, 8> letters{};
  for (char& letter : letters) {
    if ((letter = reader.take<char>()) == '\0') break;
  }
  common.entries_have_extras = letters[0] == 'z';
  if (letters.back() != '\0' || (letters[0] != '\0' && !common.entries_have_extras)) reader.fail();
  if (version >= 4) reader.take<std::uint16_t>();  // the sizes of an address and a segment
  program.code_unit = reader.take_unsigned();
  program.data_unit = reader.take_signed();
  program.return_register = version == 1 ? reader.take<std::uint8_t>() : reader.take_unsigned();
  const std::uint64_t extra_bytes = common.entries_have_extras ? reader.take_unsigned() : 0;
  program.prologue.start = reader.position() + extra_bytes;
  for (const char letter : letters) {
    if (letter == 'R') program.pointer_encoding = reader.take<std::uint8_t>();
    if (letter == 'P') reader.take_pointer(reader.take<std::uint8_t>() & 0x0f);
    if (letter == 'L') reader.take<std::uint8_t>();
    if (letter == 'S') program.is_signal_frame = true;
  }
  return common;
}

}  // namespace

FrameRule read_rule(const LoadedModule& module, std::uintptr_t address, PageCopies& copies, std::uint32_t era) {
  const auto index = std::ranges::find(module.segments, ElfW(Word){PT_GNU_EH_FRAME}, &ElfW(Phdr)::p_type);
  if (index == module.segments.end()) return kGuessedRule;
  TableReader reader(module, module.bias + index->p_vaddr, copies, era);
  const std::uintptr_t entry = find_entry(reader, address);
  if (entry == 0) return kGuessedRule;

  reader.seek(entry);
  const std::uintptr_t end = take_length(reader);
  const std::uintptr_t link = reader.position();
  reader.seek(link - reader.take<std::uint32_t>());
  auto [program, has_extras] = take_common(reader);
  reader.seek(link + sizeof(std::uint32_t));
  program.function = reader.take_pointer(program.pointer_encoding);
  const std::uintptr_t function_bytes = reader.take_pointer(program.pointer_encoding & 0x0f);
  const std::uint64_t extra_bytes = has_extras ? reader.take_unsigned() : 0;
  program.body = {reader.position() + extra_bytes, end};
  if (reader.has_failed() || address - program.function >= function_bytes) return kGuessedRule;
  return run_to(address, program, reader);
}

}  // namespace memtrace::runtime::unwind
