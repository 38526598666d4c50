#include "aggregator/analysis/sites/frame_roles.h"

#include <fnmatch.h>

#include <algorithm>

namespace memtrace::analysis {
namespace {

bool matches(const std::string& pattern, std::string_view text) {
  if (!text.starts_with(std::string_view(pattern).substr(0, pattern.find_first_of("*?[\\")))) return false;
  return pattern == text || fnmatch(pattern.c_str(), std::string(text).c_str(), 0) == 0;
}

Role role_given_by(const FrameRule& rule) {
  if (rule.action == FrameRule::Action::user) return {Role::user, kAppComponent, true};
  if (rule.action == FrameRule::Action::library) return {Role::library, rule.component};
  if (rule.action == FrameRule::Action::interpreter) return {Role::interpreter, rule.component};
  return {Role::plumbing, ""};
}

std::optional<Role> built_in_role(FrameRule::Subject subject, std::string_view name) {
  for (const FrameRule& rule : built_in_rules()) {
    if (rule.subject == subject && rule.gives_a_role() && matches(rule.pattern, name)) return role_given_by(rule);
  }
  return std::nullopt;
}

std::string without_template_arguments(std::string_view name) {
  std::string plain;
  int depth = 0;
  for (const char c : name) {
    if (c == '<') ++depth;
    if (depth == 0) plain += c;
    if (c == '>' && depth > 0) --depth;
  }
  return plain;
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

bool is_skipped(const NamedFrame& frame, const std::string& function, const SiteRules& rules) {
  const std::array<std::string_view, 6> names{
      frame.function,        function,      std::string_view(function).substr(function.rfind(':') + 1), frame.file,
      file_name(frame.file), frame.module()};
  return std::ranges::any_of(rules.skipped, [&](const std::string& pattern) {
    return std::ranges::any_of(names, [&](std::string_view name) { return !name.empty() && matches(pattern, name); });
  });
}

bool is_user_module(const NamedFrame& frame, const SiteRules& rules) {
  return std::ranges::any_of(rules.user_modules, [&](const std::string& pattern) {
    const auto package = python_role(frame.module_path);
    return matches(pattern, frame.module()) || matches(pattern, frame.library()) ||
           matches(pattern, frame.module_path) || (package && matches(pattern, package->component));
  });
}

}  // namespace

Role role_of(const NamedFrame& frame, const SiteRules& rules) {
  const std::string function = without_template_arguments(frame.function);
  if (frame.module_path.empty() || is_skipped(frame, function, rules)) return {Role::plumbing, ""};
  const bool by_rule = is_user_module(frame, rules);
  if (frame.is_python) return by_rule ? Role{Role::user, kAppComponent, true} : role_of_python(frame);
  if (!by_rule) {
    if (const auto role = built_in_role(FrameRule::Subject::module, frame.library())) return *role;
    if (const auto role = python_role(frame.module_path)) return *role;
  }
  if (const auto role = built_in_role(FrameRule::Subject::file, frame.file)) return *role;
  const auto role = built_in_role(FrameRule::Subject::function, function);
  if (role && (!by_rule || role->kind == Role::plumbing)) return *role;
  return {Role::user, kAppComponent, by_rule};
}

bool does(const NamedFrame& frame, FrameRule::Action action) {
  return std::ranges::any_of(built_in_rules(), [&](const FrameRule& rule) {
    return rule.action == action && matches(rule.pattern, frame.function);
  });
}

}  // namespace memtrace::analysis
