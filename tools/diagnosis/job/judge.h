// One start of the job: which process failed first, and what part each of the others had.
#pragma once

#include <string>
#include <vector>

#include "tools/diagnosis/job/claims.h"
#include "tools/diagnosis/job/timeline.h"

namespace gpushim {

class Judge {
 public:
  using Processes = std::vector<Diagnosis*>;

  // Gives each process its role. There must be at least one.
  Judge(const Timeline& timeline, const Processes& processes);

  const Diagnosis& subject() const { return *first_.diagnosis; }
  const Verdict& verdict() const { return verdict_; }
  const Processes& ranks() const { return ranks_; }

 private:
  bool is_surely_before(const Claim& one, const Claim& other) const;
  Claim choose_first() const;
  void give_roles(bool is_explained);
  void follow(Diagnosis& each) const;
  bool blame_odd_rank();
  Processes ranks_with(Role role) const;
  std::string order_sentence() const;
  void describe_job(bool is_explained);

  const Timeline& timeline_;
  std::vector<Claim> claims_;
  Processes ranks_;
  Claim first_{};
  Verdict verdict_;
  bool has_odd_rank_ = false;
};

}  // namespace gpushim
