#pragma once

#include <unistd.h>

#include <condition_variable>
#include <filesystem>
#include <mutex>

#include "tests/catch.hpp"
#include "tests/inspect/scene.hpp"
#include "tools/inspect/client.hpp"
#include "tools/inspect/formats.hpp"

namespace verbena::inspect {

using namespace driver;

/// Collects the log, and can hold up the worker that writes to it.
class LogTrap {
 public:
  verbena_runtime_config config() {
    return {.opaque = this, .log = [](void* self, verbena_log_level /*level*/, const char* line) {
              static_cast<LogTrap*>(self)->take(line);
            }};
  }
  void hold(bool held) {
    const std::scoped_lock lock(mutex_);
    held_ = held;
    changed_.notify_all();
  }
  /// Waits for a line that holds `text`, and returns all lines.
  std::vector<std::string> until(std::string_view text) {
    std::unique_lock lock(mutex_);
    REQUIRE(changed_.wait_for(lock, std::chrono::minutes(1), [&] {
      return std::any_of(lines_.begin(), lines_.end(),
                         [&](const auto& line) { return line.find(text) != std::string::npos; });
    }));
    return lines_;
  }

 private:
  void take(const char* line) {
    std::unique_lock lock(mutex_);
    lines_.emplace_back(line);
    changed_.notify_all();
    changed_.wait(lock, [this] { return !held_; });
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::string> lines_;
  bool held_ = false;
};

/// Device a on worker 0 and b on worker 1, whose first QPs, both number 2, are connected.
struct Inspected {
  explicit Inspected(Settings of_both = {}) : settings(std::move(of_both)) {
    must(connect(a.add_qp(), b.add_qp()));
  }

  control::Snapshot look(const control::Request& request = {.patience_ms = 60'000,
                                                            .detailed = true}) const {
    control::Snapshot snapshot = must(fetch(socket, request));
    tidy(snapshot);
    return snapshot;
  }

  /// Looks until a's tree for this QP holds the words, and then checks that it does.
  void expect(const Qp& qp, const std::string& words) const {
    std::string tree;
    const auto give_up = std::chrono::steady_clock::now() + std::chrono::seconds(20);
    while (tree.find(words) == std::string::npos && std::chrono::steady_clock::now() < give_up) {
      tree = to_tree(make_view(look(), {.device = "a", .qp = qp.number(), .errors = true}));
    }
    CHECK_THAT(tree, Catch::Contains(words));
  }

  std::string socket =
      std::filesystem::temp_directory_path() / fmt::format("verbena-test-{}.sock", ::getpid());
  Settings settings;
  LogTrap log;
  Runtime runtime =
      must(create_runtime({{"workers", "2"}, {"control-socket", socket}}, log.config()));
  Tenant a{runtime.get(), "a", "10.0.0.1", settings};
  Tenant b{runtime.get(), "b", "10.0.0.2", settings};
};

}  // namespace verbena::inspect
