#include "share/lib/profile/gaps.h"

namespace memtrace {

std::string sentence_of(GapKind kind, std::string_view command, Obstacle cause) {
  if (cause != Obstacle::unknown) {
    return std::string(command) + " " + facts_of(cause).state + ", so it has process figures only. To mend it, " +
           facts_of(cause).remedy;
  }
  constexpr std::string_view kField = "{command}";
  std::string sentence = facts_of(kind).sentence;
  const std::size_t field = sentence.find(kField);
  return field == std::string::npos ? sentence : sentence.replace(field, kField.size(), command);
}

}  // namespace memtrace
