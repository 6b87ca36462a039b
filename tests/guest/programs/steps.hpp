#pragma once

#include <initializer_list>

#include "tests/guest/programs/check.hpp"

namespace verbena::guest {

struct Step {
  const char* name;
  void (*run)();
};

/// Runs every step, even after one has failed, and then throws if any did.
inline void run_steps(std::initializer_list<Step> steps) {
  int failures = 0;
  for (const Step& step : steps) {
    try {
      step.run();
      fmt::print("ok: {}\n", step.name);
    } catch (const std::exception& error) {
      fmt::print("FAILED: {}: {}\n", step.name, error.what());
      ++failures;
    }
  }
  expect_equal(failures, 0, "the number of failed steps");
}

}  // namespace verbena::guest
