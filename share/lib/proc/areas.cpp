#include "share/lib/proc/areas.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "share/lib/text/units.h"

namespace memtrace::proc {
namespace {

constexpr std::size_t kLongestField = 32;

struct Field {
  std::string_view name;
  std::int64_t Area::*member;
};
constexpr std::array<Field, 10> kFields{{{"Rss:", &Area::rss},
                                         {"Pss:", &Area::pss},
                                         {"Anonymous:", &Area::anonymous},
                                         {"Swap:", &Area::swap},
                                         {"Private_Clean:", &Area::unshared},
                                         {"Private_Dirty:", &Area::unshared},
                                         {"Locked:", &Area::locked},
                                         {"AnonHugePages:", &Area::huge},
                                         {"Shared_Hugetlb:", &Area::huge},
                                         {"Private_Hugetlb:", &Area::huge}}};

std::string_view take_word(std::string_view& line) {
  const std::string_view word = line.substr(0, line.find(' '));
  line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ', word.size())));
  return word;
}

std::uint64_t number_in(std::string_view text, int base) {
  std::uint64_t number = 0;
  std::from_chars(text.begin(), text.end(), number, base);
  return number;
}

}  // namespace

std::vector<Area> parse_areas(std::string_view text) {
  std::vector<Area> areas;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    if (line.ends_with(" 0 kB") && line.size() < kLongestField) continue;  // as most are
    const std::string_view first = take_word(line);
    if (const std::size_t dash = first.find('-'); dash != std::string_view::npos && !first.ends_with(':')) {
      Area& area = areas.emplace_back();
      std::from_chars(first.begin(), first.begin() + dash, area.start, 16);
      std::from_chars(first.begin() + dash + 1, first.end(), area.end, 16);
      area.permissions = take_word(line);
      area.permissions.resize(4, '-');
      area.offset = number_in(take_word(line), 16);
      const std::string_view device = take_word(line);
      area.device = makedev(number_in(device, 16), number_in(device.substr(device.find(':') + 1), 16));
      area.inode = number_in(take_word(line), 10);
      area.path = line;
    } else if (areas.empty()) {
      continue;
    } else if (first == "VmFlags:") {
      areas.back().flags = line;
      areas.back().set_apart = line.find("dc") != std::string_view::npos || line.find("dd") != std::string_view::npos;
    } else if (const auto* field = std::ranges::find(kFields, first, &Field::name); field != kFields.end()) {
      std::int64_t& bytes = areas.back().*field->member;
      const std::int64_t kibibytes =
          std::clamp<std::int64_t>(text::to_integer(take_word(line)).value_or(0), 0, 1L << 32);
      bytes = std::min(bytes + kibibytes * 1024, 1L << 42);
    }
  }
  return areas;
}

std::int64_t resident_in(const os::Descriptor& pagemap, std::uint64_t start, std::uint64_t end, Pages which) {
  const std::uint64_t bits = std::uint64_t{1} << 63 | (which == Pages::unshared ? std::uint64_t{1} << 56 : 0);
  const auto page = static_cast<std::uint64_t>(getpagesize());
  std::array<std::uint64_t, 8192> entries;
  std::uint64_t present = 0;
  for (std::uint64_t first = start / page, last = (end + page - 1) / page; first < last; first += entries.size()) {
    const std::size_t wanted = std::min<std::uint64_t>(entries.size(), last - first) * sizeof entries[0];
    const ssize_t size = pread(pagemap.get(), entries.data(), wanted, static_cast<off_t>(first * sizeof entries[0]));
    if (size <= 0) break;
    present += std::count_if(entries.begin(), entries.begin() + size / 8,
                             [bits](std::uint64_t entry) { return (entry & bits) == bits; });
  }
  return static_cast<std::int64_t>(std::min(present * page, end - start));
}

}  // namespace memtrace::proc
