// The bounded history of a rank's owners, from which those that have risen most are stored.
#pragma once

#include "agent/account/account.h"

namespace memtrace::agent {

class OwnerHistory {
 public:
  explicit OwnerHistory(std::size_t most_readings) : most_readings_(most_readings) {}

  void add(double time_s, Bytes whole, const Account& account);

  // Replaces both tables. `at_peak` is in the order in which it is to be listed.
  void write_to(const std::vector<std::pair<OwnerKey, Held>>& at_peak, RankTables& tables) const;

 private:
  struct Reading {
    double time_s;
    Bytes whole;
    Account account;
  };

  std::size_t most_readings_;
  std::vector<Reading> readings_;
  std::vector<OwnerKey> risers_;
};

}  // namespace memtrace::agent
