#include "agent/holders/python_names.h"

#include <cstring>

namespace memtrace::agent::holders {

// In CPython's own structures, from the headers of each version.
struct PythonNames::Offsets {
  Address ascii_text;  // these two in a string
  Address wide_text;
  Address shared_keys;  // in a class
  Address first_value;  // among an instance's values
  Address frame_code;
  Address frame_locals;
  Address tuple_items;
};

namespace {

constexpr int kFirstMinor = 11;
constexpr std::array<PythonNames::Offsets, 4> kOffsets{{
    {48, 72, 872, 0, 32, 72, 24},
    {40, 56, 880, 0, 0, 72, 24},
    {40, 56, 880, 8, 0, 72, 24},
    {40, 56, 880, 8, 0, 80, 32},
}};
// The same in each of them.
constexpr Address kLength = 16;
constexpr Address kStringState = 32;
constexpr Address kTypeName = 24;
constexpr Address kTypeFlags = 168;
constexpr Address kMembers = 240;
constexpr Address kTypeDict = 264;
constexpr Address kDictOffset = 288;
constexpr Address kDictKeys = 32;
constexpr Address kDictValues = 40;
constexpr Address kLocalNames = 96;
constexpr Address kQualifiedName = 128;
// Bits of a type's flags.
constexpr int kHasInlineValues = 2;
constexpr int kIsList = 25;
constexpr int kIsString = 28;
constexpr int kIsDict = 29;
constexpr int kIsType = 31;

constexpr Address kLongestText = 80;
constexpr Address kMostEntries = 4096;  // that are searched for a name

void append_utf8(std::string& text, std::uint32_t point) {
  const int more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  text += static_cast<char>(more == 0 ? point : 0xff80 >> more | point >> 6 * more);
  for (int rest = more; rest-- > 0;) text += static_cast<char>(0x80 | (point >> 6 * rest & 0x3f));
}

}  // namespace

PythonNames::PythonNames(const Python& python, const Snapshot& snapshot, const RemoteMemory& memory)
    : python_(python), snapshot_(snapshot), memory_(memory), offsets_(kOffsets.at(python.minor - kFirstMinor)) {}

// A list's items can look like an object, if the second is a class. But no object begins with a pointer.
bool PythonNames::is_object(const Hop& hop) const {
  const Address first = pointer(hop.entry);
  return hop.entry != 0 && python_.type_of(snapshot_, hop.entry) != 0 &&
         (first == 0 || python_.type_of(snapshot_, first) == 0);
}

bool PythonNames::has_flag(Address object, int bit) const {
  const Address type = python_.type_of(snapshot_, object);
  return type != 0 && (memory_.get(type + kTypeFlags) >> bit & 1) != 0;
}

// Empty if it is no string, or is too long to be a name.
std::string PythonNames::text_of(Address string) const {
  // An interned string may lie in a page that was never written, which the snapshot lacks.
  const Address type = memory_.get(string + Python::kType);
  if (string == 0 || (memory_.get(type + kTypeFlags) >> kIsString & 1) == 0) return "";
  const Address length = memory_.get(string + kLength);
  const auto state = memory_.get<std::uint8_t>(string + kStringState);
  const std::size_t width = state >> 2 & 7;
  const bool is_compact = (state & 0x20) != 0;
  const bool is_ascii = (state & 0x40) != 0;
  std::array<char, 4 * kLongestText> bytes{};
  if (!is_compact || length > kLongestText || width > 4 ||
      !memory_.read(string + (is_ascii ? offsets_.ascii_text : offsets_.wide_text), bytes.data(), length * width))
    return "";
  std::string text;
  for (std::size_t index = 0; index < length; ++index) {
    std::uint32_t point = 0;
    std::memcpy(&point, &bytes[index * width], width);
    append_utf8(text, point);
  }
  return text.substr(0, text.find('\0'));
}

std::string PythonNames::c_text(Address address) const {
  std::string text;
  while (text.size() < kLongestText && text.find('\0') == std::string::npos) {
    // By aligned words, as the next page may not be there.
    const auto word = memory_.get<std::array<char, kWord>>(address - address % kWord);
    text.append(word.begin() + address % kWord, word.end());
    address += kWord - address % kWord;
  }
  return text.substr(0, text.find('\0'));
}

std::string PythonNames::type_name(Address type) const { return c_text(memory_.get(type + kTypeName)); }

// A dict's keys are an index, and then entries that each end with a key and its value.
PythonNames::Entries PythonNames::entries_of(Address keys) const {
  struct Head {
    std::int64_t references;
    std::uint8_t log_size, log_index_bytes, has_only_strings;
    std::int64_t usable;
    Address count;
  };
  const auto head = memory_.get<Head>(keys);
  if (head.references == 0 || head.log_index_bytes > 40) return {};
  const Address step = (head.has_only_strings != 0 ? 2 : 3) * kWord;
  return {keys + sizeof head + (Address{1} << head.log_index_bytes) + step - 2 * kWord, step, head.count};
}

// The instances of a class share their keys, and each has only the values.
std::string PythonNames::key_for_value(Address keys, Address values, Address slot) const {
  const Entries entries = entries_of(keys);
  const Address index = (slot - values - offsets_.first_value) / kWord;
  return index < entries.count ? text_of(pointer(entries.first + index * entries.step)) : "";
}

// Null unless the hops are a dict and its table. Empty if the key is no name.
std::optional<std::string> PythonNames::key_in_dict(std::span<const Hop> hops) const {
  if (hops.size() < 2 || !has_flag(hops[0].entry, kIsDict)) return std::nullopt;
  const Address keys = pointer(hops[0].entry + kDictKeys);
  if (hops[0].exit == hops[0].entry + kDictValues) return key_for_value(keys, hops[1].entry, hops[1].exit);
  if (hops[0].exit != hops[0].entry + kDictKeys) return std::nullopt;
  const Entries entries = entries_of(keys);
  const Address key_at = hops[1].exit - kWord;
  return entries.step != 0 && (key_at - entries.first) % entries.step == 0 ? text_of(pointer(key_at)) : "";
}

std::string PythonNames::module_name(Address dict) const {
  const Entries entries = entries_of(pointer(dict + kDictKeys));
  for (Address index = 0; index < std::min(entries.count, kMostEntries); ++index) {
    const Address key_at = entries.first + index * entries.step;
    if (text_of(pointer(key_at)) == "__name__") return text_of(pointer(key_at + kWord));
  }
  return "";
}

// One of __slots__, or a field that a type in C shows.
std::string PythonNames::member_at(Address type, Address offset) const {
  struct Member {
    Address name, type, offset, flags, help;
  };
  constexpr int kMostBases = 32;
  for (int depth = 0; type != 0 && depth < kMostBases; ++depth, type = pointer(type + Python::kBase)) {
    const Address members = pointer(type + kMembers);
    for (Address index = 0; members != 0 && index < kMostEntries; ++index) {
      const auto member = memory_.get<Member>(members + index * sizeof(Member));
      if (member.name == 0) break;
      if (member.offset == offset) return c_text(member.name);
    }
  }
  return "";
}

// A frame has its code, and some words later its variables.
Link PythonNames::local_at(const Hop& hop) const {
  constexpr Address kTagBits = 3;
  const Address distance = offsets_.frame_locals - offsets_.frame_code;
  for (Address at = hop.exit - distance; at >= snapshot_.nodes[hop.node].start; at -= kWord) {
    const Address code = pointer(at) & ~kTagBits;
    if (code == 0 || memory_.get(code + Python::kType) != python_.code) continue;
    const Address names = memory_.get(code + kLocalNames);
    const Address index = (hop.exit - at - distance) / kWord;
    const bool has_name = index < memory_.get(names + kLength);
    return {LinkKind::local, has_name ? text_of(memory_.get(names + offsets_.tuple_items + index * kWord)) : "",
            text_of(memory_.get(code + kQualifiedName))};
  }
  return {LinkKind::local};
}

// With the hops that it takes. Its name is empty if the pointer is no attribute.
std::pair<Link, std::size_t> PythonNames::attribute_of(std::span<const Hop> hops, Address type) const {
  const Hop& hop = hops[0];
  const Address offset = hop.exit - hop.entry;
  const bool is_before_object = hop.exit < hop.entry;  // where the interpreter keeps its dict or its values
  if (const auto key = key_in_dict(hops.subspan(1))) {
    if (type == python_.module && offset == Python::kModuleDict)
      return {{LinkKind::global, *key, module_name(hops[1].entry)}, 3};
    if (has_flag(hop.entry, kIsType) && offset == kTypeDict)
      return {{LinkKind::class_attribute, *key, type_name(hop.entry)}, 3};
    if (is_before_object || offset == memory_.get(type + kDictOffset))
      return {{LinkKind::attribute, *key, type_name(type)}, 3};
  }
  const Address keys = pointer(type + offsets_.shared_keys);
  if (is_before_object) {
    if (hops.size() < 2 || is_object(hops[1])) return {};
    const Address values = (hops[1].entry + kWord - 1) / kWord * kWord;  // in 3.12 the pointer is one short
    return {{LinkKind::attribute, key_for_value(keys, values, hops[1].exit), type_name(type)}, 2};
  }
  const Address size = memory_.get(type + Python::kBasicSize);
  const bool is_inline = offsets_.first_value != 0 && offset >= size && has_flag(hop.entry, kHasInlineValues);
  return {{LinkKind::attribute, is_inline ? key_for_value(keys, hop.entry + size, hop.exit) : member_at(type, offset),
           type_name(type)},
          1};
}

std::size_t PythonNames::name(std::span<const Hop> hops, std::vector<Link>& links) const {
  if (snapshot_.nodes[hops[0].node].piece == Piece::python_frames) {
    links.push_back(local_at(hops[0]));
    return 1;
  }
  if (!is_object(hops[0])) return 0;
  const Address type = pointer(hops[0].entry + Python::kType);
  if (const auto [link, taken] = attribute_of(hops, type); !link.name.empty()) {
    links.push_back(link);
    return taken;
  }
  const std::string name = type_name(type);
  if (const auto key = key_in_dict(hops)) {
    links.push_back({LinkKind::key, *key, name});
    return 2;
  }
  links.push_back({LinkKind::object, name});
  constexpr std::array<std::string_view, 4> kContainers{"set", "frozenset", "collections.deque",
                                                        "collections.OrderedDict"};
  if (!has_flag(hops[0].entry, kIsList) && std::ranges::count(kContainers, name) == 0) return 1;
  // The blocks that its items lie in are part of it.
  std::size_t taken = 1;
  while (taken < hops.size() && !is_object(hops[taken])) ++taken;
  return taken;
}

}  // namespace memtrace::agent::holders
