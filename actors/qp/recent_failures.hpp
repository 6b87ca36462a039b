#pragma once

#include <memory>
#include <vector>

#include "device/memory/memory_budget.hpp"
#include "messages/types/failure.hpp"

namespace verbena {

/// A QP's last few failures, for the inspector. Most QPs have none, and pay for one pointer.
class RecentFailures {
 public:
  static constexpr std::size_t most = 4;

  /// A device at its limit of host memory keeps none.
  void add(Failure failure, const MemoryBudget& budget) {
    if (!kept_) {
      constexpr std::size_t bytes_of_texts = 128;
      auto charge = budget.charge(most * (sizeof(Failure) + bytes_of_texts));
      if (!charge) return;
      kept_ = std::make_unique<Kept>(Kept{{}, std::move(*charge)});
    }
    if (kept_->failures.size() == most) kept_->failures.erase(kept_->failures.begin());
    kept_->failures.push_back(std::move(failure));
  }

  /// Oldest first.
  std::vector<Failure> list() const { return kept_ ? kept_->failures : std::vector<Failure>{}; }

 private:
  struct Kept {
    std::vector<Failure> failures;
    Charge charge;
  };

  std::unique_ptr<Kept> kept_;
};

}  // namespace verbena
