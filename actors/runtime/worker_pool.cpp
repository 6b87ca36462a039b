#include "actors/runtime/worker_pool.hpp"

#include <pthread.h>
#include <sched.h>

#include <csignal>

namespace verbena {
namespace {

Result<> pin(std::thread& thread, std::uint32_t cpu) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(cpu, &cpus);
  const int code = ::pthread_setaffinity_np(thread.native_handle(), sizeof cpus, &cpus);
  if (code != 0) return system_failure(fmt::format("worker-cpus: cannot run on CPU {}", cpu), code);
  return {};
}

}  // namespace

std::thread start_thread(std::string name, const ThreadHook& hook, std::function<void()> work) {
  struct BlockedSignals {
    BlockedSignals() {
      sigset_t blocked;
      sigfillset(&blocked);
      // Faults must still reach the host program's handlers.
      for (const int fault : {SIGBUS, SIGSEGV, SIGFPE, SIGILL, SIGSYS}) sigdelset(&blocked, fault);
      ::pthread_sigmask(SIG_BLOCK, &blocked, &before);
    }
    ~BlockedSignals() { ::pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before{};
  };
  const BlockedSignals inherited;
  return std::thread([name = std::move(name), hook, work = std::move(work)] {
    ::pthread_setname_np(::pthread_self(), name.c_str());
    if (hook) hook(name);
    work();
  });
}

Result<std::unique_ptr<WorkerPool>> WorkerPool::start(const RuntimeSettings& settings,
                                                      const ThreadHook& hook) {
  auto pool = std::make_unique<WorkerPool>();
  for (std::uint32_t index = 0; index < settings.workers; ++index) {
    auto created = Worker::create(WorkerId{index}, settings.spin);
    VERBENA_TRY(created);
    Worker& worker = *pool->workers_.emplace_back(std::move(*created));
    std::thread& thread = pool->threads_.emplace_back(
        start_thread(fmt::format("verbena-w{}", index), hook, [&worker] { worker.run(); }));
    const std::vector<std::uint32_t>& cpus = settings.worker_cpus;
    if (!cpus.empty()) VERBENA_TRY(pin(thread, cpus[index % cpus.size()]));
  }
  return pool;
}

std::vector<Executor*> WorkerPool::executors() const {
  std::vector<Executor*> executors;
  executors.reserve(workers_.size());
  for (const auto& worker : workers_) executors.push_back(worker.get());
  return executors;
}

void WorkerPool::stop() {
  for (const auto& worker : workers_) worker->stop();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
  for (bool any = true; any;) {
    any = false;
    for (const auto& worker : workers_) any |= worker->drain();
  }
}

}  // namespace verbena
