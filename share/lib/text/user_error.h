// A failure that the user can do something about. Each executable catches it in one place.
#pragma once

#include <stdexcept>
#include <string>

namespace memtrace {

class UserError : public std::runtime_error {
 public:
  UserError(const std::string& cause, std::string remedy) : std::runtime_error(cause), remedy_(std::move(remedy)) {}

  [[nodiscard]] const std::string& remedy() const { return remedy_; }

 private:
  std::string remedy_;
};

}  // namespace memtrace
