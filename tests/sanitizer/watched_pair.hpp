#pragma once

#include <condition_variable>
#include <mutex>

#include "tests/conformance/fixture.hpp"

namespace verbena::conformance {

/// Collects a device's findings, each as "error: NAME" or "warning: NAME".
class Findings {
 public:
  using Names = std::vector<std::string>;

  verbena_device_config callbacks() {
    return {.opaque = this, .found = [](void* self, const verbena_finding* finding) {
              static_cast<Findings*>(self)->take(*finding);
            }};
  }
  Names names() {
    const std::scoped_lock lock(mutex_);
    return names_;
  }
  /// Waits for a finding, which must be the only one, and returns its text.
  std::string only(const std::string& name) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::minutes(1), [&] { return !names_.empty(); });
    REQUIRE(names_ == Names{name});
    return text_;
  }

 private:
  void take(const verbena_finding& finding) {
    const std::scoped_lock lock(mutex_);
    names_.push_back(fmt::format("{}: {}", finding.is_error ? "error" : "warning", finding.name));
    text_ = finding.text;
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  Names names_;
  std::string text_;
};

/// Long enough for a test's thread on a busy host to get to its next step.
inline const Settings long_hold{{"sanitize", "on"}, {"sanitize-hold-us", "250000"}};
inline const Settings short_hold{{"sanitize", "on"}, {"sanitize-hold-us", "100"}};

/// Two guests, of which the findings of `a` are collected. `b` may be in another process.
struct WatchedPair {
  explicit WatchedPair(const Settings& settings = short_hold, SideOptions options = {})
      : pair(watched(options, settings), {.settings = short_hold}) {}

  SideOptions watched(SideOptions options, const Settings& settings) {
    options.settings = settings;
    options.callbacks = found.callbacks();
    return options;
  }
  void connect(const Link& link = {}) { must(driver::connect(*a.qp, *b.qp, link)); }
  void connect(const Link& of_a, const Link& of_b) {
    must(driver::connect(*a.qp, b.address(), b.qp->number(), of_a));
    must(driver::connect(*b.qp, a.address(), a.qp->number(), of_b));
  }
  /// Even one that waits for its QP to end.
  void expect_nothing_found() {
    must(a.qp->destroy());
    CHECK(found.names() == Findings::Names{});
  }

  Findings found;
  Pair pair;
  Side& a = pair.a;
  Side& b = pair.b;
};

}  // namespace verbena::conformance
