#include "aggregator/analysis/sites/frame_roles.h"

#include <fnmatch.h>

#include <algorithm>

#include "aggregator/analysis/sites/function_names.h"

namespace memtrace::analysis {
namespace {

// Every frame meets hundreds of patterns, and most differ from it in their first letter.
bool matches(const std::string& pattern, std::string_view text) {
  const auto [rest, rest_of_text] = std::ranges::mismatch(pattern, text);
  if (rest == pattern.end() && rest_of_text == text.end()) return true;
  const auto is_special = [](char c) { return c == '*' || c == '?' || c == '[' || c == '\\'; };
  if (std::none_of(pattern.begin(), rest == pattern.end() ? rest : rest + 1, is_special)) return false;
  // Those that begin with a star mostly differ in their last.
  if (const char last = pattern.back(); !is_special(last) && last != ']' && !text.ends_with(last)) return false;
  return fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0;
}

Role role_given_by(const FrameRule& rule) {
  if (rule.action == FrameRule::Action::user) return {Role::user, kAppComponent, true};
  if (rule.action == FrameRule::Action::library) return {Role::library, rule.component};
  if (rule.action == FrameRule::Action::interpreter) return {Role::interpreter, rule.component};
  return {Role::plumbing, ""};
}

std::optional<Role> built_in_role(FrameRule::Subject subject, std::string_view name) {
  if (name.empty()) return std::nullopt;
  // A module has thousands of frames, and the jobs of one program have the same names.
  thread_local std::array<std::unordered_map<std::string, std::optional<Role>>, 3> known;
  const auto [entry, is_new] = known[static_cast<std::size_t>(subject)].try_emplace(std::string(name));
  if (!is_new) return entry->second;
  for (const FrameRule& rule : built_in_rules()) {
    if (rule.subject == subject && rule.gives_a_role() && matches(rule.pattern, name))
      return entry->second = role_given_by(rule);
  }
  return std::nullopt;
}

std::optional<Role> python_role(std::string_view path) {
  if (path.find("/lib-dynload/") != std::string_view::npos) return Role{Role::interpreter, "python"};
  constexpr std::string_view kInstalled = "-packages/";
  const std::size_t folder = path.rfind(kInstalled);
  if (folder == std::string_view::npos) return std::nullopt;
  const std::string_view inside = path.substr(folder + kInstalled.size());
  return Role{Role::library, inside.substr(0, inside.find_first_of("/."))};
}

Role role_of_python(const NamedFrame& frame) {
  if (const auto role = python_role(frame.file)) return *role;
  const bool is_standard =
      frame.file.starts_with("<frozen ") || frame.file.find("/lib/python3") != std::string_view::npos ||
      frame.file.find("/lib64/python3") != std::string_view::npos || frame.file.starts_with("<__array_function__");
  return is_standard ? Role{Role::interpreter, kPythonComponent} : Role{Role::user, kAppComponent};
}

// The end of a path stands for the whole, and a folder for all that is in it.
bool matches_path(const std::string& pattern, std::string_view path) {
  const std::string text(path);
  return !path.empty() && (fnmatch(pattern.c_str(), text.c_str(), FNM_LEADING_DIR) == 0 ||
                           fnmatch(("*/" + pattern).c_str(), text.c_str(), FNM_LEADING_DIR) == 0);
}

// Whether it is one of the names by which a user may know the frame's function, file or module.
bool fits(const std::string& pattern, FrameRule::Subject subject, const NamedFrame& frame) {
  const auto is_any_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::any_of(names, [&](std::string_view name) { return !name.empty() && matches(pattern, name); });
  };
  if (subject == FrameRule::Subject::file) return matches_path(pattern, frame.file);
  if (subject == FrameRule::Subject::module) {
    const auto package = python_role(frame.module_path);
    return is_any_of({frame.module(), frame.library(), frame.module_path, package ? package->component : ""});
  }
  const std::string plain = without_template_arguments(frame.function);
  for (std::size_t scope = plain.find("::"); scope != std::string::npos; scope = plain.find("::", scope + 2)) {
    if (is_any_of({std::string_view(plain).substr(scope + 2)})) return true;
  }
  return is_any_of({frame.function, plain});
}

bool is_skipped(const NamedFrame& frame, const std::string& function, const SiteRules& rules) {
  const std::array<std::string_view, 6> names{
      frame.function,        function,      std::string_view(function).substr(function.rfind(':') + 1), frame.file,
      file_name(frame.file), frame.module()};
  return std::ranges::any_of(rules.skipped, [&](const std::string& pattern) {
    return std::ranges::any_of(names, [&](std::string_view name) { return !name.empty() && matches(pattern, name); });
  });
}

// The one with the narrowest subject.
const FrameRule* users_rule(const NamedFrame& frame, const SiteRules& rules) {
  const FrameRule* found = nullptr;
  for (const FrameRule& rule : rules.lines) {
    if (rule.gives_a_role() && (found == nullptr || rule.subject <= found->subject) &&
        fits(rule.pattern, rule.subject, frame))
      found = &rule;
  }
  return found;
}

}  // namespace

Role role_of(const NamedFrame& frame, const SiteRules& rules) {
  using Subject = FrameRule::Subject;
  const std::string function = without_template_arguments(frame.function);
  if (frame.module_path.empty() || is_skipped(frame, function, rules)) return {Role::plumbing, ""};
  const FrameRule* rule = users_rule(frame, rules);
  if (rule != nullptr &&
      (rule->action != FrameRule::Action::user || rule->subject == Subject::function || frame.is_python))
    return role_given_by(*rule);
  if (frame.is_python) return role_of_python(frame);
  // In a module or a file that the user claims, `std::` code and wrappers are still no sites.
  if (rule == nullptr) {
    if (const auto role = built_in_role(Subject::module, frame.library())) return *role;
    if (const auto role = python_role(frame.module_path)) return *role;
  }
  if (rule == nullptr || rule->subject == Subject::module) {
    if (const auto role = built_in_role(Subject::file, frame.file)) return *role;
  }
  const auto role = built_in_role(Subject::function, function);
  if (role && (rule == nullptr || role->kind == Role::plumbing)) return *role;
  return {Role::user, kAppComponent, rule != nullptr};
}

bool does(const NamedFrame& frame, FrameRule::Action action, const SiteRules& rules) {
  bool found = std::ranges::any_of(built_in_rules(), [&](const FrameRule& rule) {
    return rule.action == action && matches(rule.pattern, frame.function);
  });
  for (const FrameRule& rule : rules.lines) {
    const bool undoes = rule.action == FrameRule::Action::user && rule.subject == FrameRule::Subject::function;
    if ((rule.action == action || undoes) && fits(rule.pattern, rule.subject, frame)) found = !undoes;
  }
  return found;
}

}  // namespace memtrace::analysis
