#pragma once

#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "actors/runtime/worker.hpp"
#include "config/settings.hpp"

namespace verbena {

/// Runs first on each thread that the library starts. May be empty.
using ThreadHook = std::function<void(const std::string& name)>;

/// Starts a named thread that takes none of the host program's asynchronous signals.
std::thread start_thread(std::string name, const ThreadHook& hook, std::function<void()> work);

/// The workers and their threads.
class WorkerPool {
 public:
  static Result<std::unique_ptr<WorkerPool>> start(const RuntimeSettings& settings,
                                                   const ThreadHook& hook);
  ~WorkerPool() { stop(); }

  std::vector<Executor*> executors() const;
  /// Joins the threads, then delivers what they left.
  void stop();

 private:
  std::vector<std::unique_ptr<Worker>> workers_;
  std::vector<std::thread> threads_;
};

}  // namespace verbena
