// Tells the user's frames from those that the user would not change.
#pragma once

#include "aggregator/analysis/sites/frame_rules.h"
#include "aggregator/analysis/sites/stacks.h"

namespace memtrace::analysis {

// What the user has said, which goes before the built-in rules.
struct SiteRules {
  std::vector<std::string> skipped{};  // shell patterns, from --skip-frame
  std::vector<FrameRule> lines{};      // of two that fit and have one subject, the later wins
};

constexpr std::string_view kAppComponent = "app";
constexpr std::string_view kMpiComponent = "mpi";
constexpr std::string_view kPythonComponent = "python";

struct Role {
  enum Kind {
    user,
    plumbing,     // libc, a language's runtime, an allocator or a wrapper of one
    interpreter,  // it is the component only when no library is
    library,
  };
  Kind kind = user;
  std::string_view component;
  bool by_rule = false;  // the user has said so
};

// It refers to the rules and to the frame's texts.
Role role_of(const NamedFrame& frame, const SiteRules& rules);

// Whether a rule says that the frame's function does that.
bool does(const NamedFrame& frame, FrameRule::Action action, const SiteRules& rules);

}  // namespace memtrace::analysis
