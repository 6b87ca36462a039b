// The real worker, with actors that do as each test says.

#include "actors/runtime/worker.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <future>
#include <list>
#include <numeric>
#include <thread>

#include "actors/runtime/outside_request.hpp"
#include "actors/runtime/spawn.hpp"
#include "messages/common.hpp"
#include "tests/catch.hpp"

namespace verbena {
namespace msg {

struct Step {
  std::function<void()> run;
};

}  // namespace msg

namespace {

using namespace std::chrono_literals;

using PuppetActor = AnyActor::extend<reacts_to<Step>, answers<Reset>>;
using PuppetShortcut = Shortcut<PuppetActor, Step>;

/// What a puppet does when its worker speaks to it, and what became of it.
struct Script {
  std::function<void()> woken;
  std::function<void()> resumed;
  std::function<void()> readable;
  std::vector<std::string> crashes;
};

struct Puppet final : PuppetShortcut::Handlers {
  using Interface = PuppetActor;

  Puppet(ActorContext& context, Script& lines) : self(context), script(lines) {}

  void on(Step&& step) override { step.run(); }
  void on(Wake&& /*wake*/) override { script.woken(); }
  void on(Resume&& /*resume*/) override { script.resumed(); }
  void on(Readable&& /*readable*/) override { script.readable(); }
  void on(Destroy&& /*destroy*/) { self.quit(); }
  [[noreturn]] static void on(Reset&& /*reset*/, const Promise<>& /*promise*/) {
    throw std::runtime_error("on purpose");
  }
  void crashed(std::string_view cause) override { script.crashes.emplace_back(cause); }

  ActorContext& self;
  Script& script;
};

/// A worker that runs on the test's thread in `settle`, or on one of its own after `start`.
struct Stage {
  Stage() { worker->join(system.caf()); }

  ~Stage() {
    stop();
    for (const PuppetShortcut& actor : actors) caf::anon_send(actor.handle(), Destroy{});
    settle();
  }

  std::shared_ptr<ActorGroup> new_group() { return std::make_shared<ActorGroup>(system, *worker); }

  const PuppetShortcut& spawn(const std::shared_ptr<ActorGroup>& in) {
    NewActor<Puppet> actor(in);
    actor.start(script);
    actors.emplace_back(actor.context());
    actor.keep();
    return actors.back();
  }

  void settle() const {
    while (worker->drain()) {
    }
  }

  void start() {
    thread = std::thread([this] { worker->run(); });
  }

  void stop() {
    worker->stop();
    if (thread.joinable()) thread.join();
  }

  /// Waits for the worker to call `finish`, and stops it.
  void await_finish() {
    const bool in_time = finished.get_future().wait_for(60s) == std::future_status::ready;
    stop();
    REQUIRE(in_time);
  }
  void finish() { finished.set_value(); }

  Step note(char mark) {
    return {[this, mark] { order += mark; }};
  }

  ActorSystem system;
  std::unique_ptr<Worker> worker = Worker::create({}, {}).value();  // it never spins
  std::shared_ptr<ActorGroup> group = new_group();
  Script script;
  std::list<PuppetShortcut> actors;
  const PuppetShortcut& a = spawn(group);
  const PuppetShortcut& b = spawn(group);
  std::string order;
  std::promise<void> finished;
  std::thread thread;
};

}  // namespace

TEST_CASE_METHOD(Stage, "each thread's messages keep their order, by CAF or by the short cut") {
  constexpr int count = 5000;
  std::array<std::vector<int>, 3> seen;
  start();
  std::vector<std::thread> senders;
  senders.reserve(seen.size());
  for (std::vector<int>& own : seen) {
    senders.emplace_back([&] {
      for (int i = 0; i < count; ++i) {
        const Step step{[&own, i] { own.push_back(i); }};
        i % 3 == 0 ? caf::anon_send(a.handle(), step) : a.post(step);
        if (i % 64 == 0) std::this_thread::yield();  // so that the worker falls asleep now and then
      }
    });
  }
  for (std::thread& sender : senders) sender.join();
  a.post(Step{[this] { finish(); }});
  await_finish();

  std::vector<int> expected(count);
  std::iota(expected.begin(), expected.end(), 0);
  for (const std::vector<int>& own : seen) CHECK((own == expected));
}

TEST_CASE_METHOD(Stage, "groups take turns, however many actors and messages each has") {
  const PuppetShortcut& other = spawn(new_group());
  for (const PuppetShortcut* actor : {&a, &b, &a, &b}) actor->post(note('1'));
  other.post(note('2'));
  other.post(note('2'));
  settle();
  CHECK(order == "121211");
}

TEST_CASE_METHOD(Stage, "a message from another thread does not wait for a chain of others") {
  const PuppetShortcut& other = spawn(new_group());
  a.post(Step{[&] {
    std::thread([&] { other.post(note('2')); }).join();
    for (int i = 0; i < 3; ++i) b.post(note('1'));
  }});
  settle();
  CHECK(order == "1211");
}

TEST_CASE_METHOD(Stage, "long work goes on behind the messages, once however often it asks") {
  script.resumed = note('r').run;
  a.post(Step{[this] {
    a.context().resume_later();
    a.context().resume_later();
    b.post(note('m'));
  }});
  settle();
  CHECK(order == "mr");
}

TEST_CASE_METHOD(Stage, "long work yields to a message, and then goes on ahead of a flood") {
  const PuppetShortcut& flooder = spawn(new_group());
  script.resumed = note('r').run;
  a.post(Step{[&] {
    for (int i = 0; i < 40; ++i) flooder.post(note('m'));
    order += a.context().turn_lasts() ? 'L' : 'Y';
  }});
  settle();
  CHECK(order.front() == 'Y');
  CHECK(order.size() == 42);
  CHECK(order.find('r') <= 16);
}

TEST_CASE_METHOD(Stage, "long work that is alone goes on, and still lets descriptors be heard") {
  bool went_on = false;
  script.resumed = [this] { finish(); };
  a.post(Step{[&] {
    while (a.context().turn_lasts()) went_on = true;
  }});
  start();
  await_finish();
  CHECK(went_on);
}

TEST_CASE_METHOD(Stage, "a call runs at once only if its actor is idle and has no message") {
  a.post(Step{[this] {
    b.call(Step{[this] {
      order += '1';
      a.call(note('3'));
    }});
    order += '2';
    caf::anon_send(b.handle(), note('4'));
    b.call(note('5'));
  }});
  settle();
  b.call(note('6'));  // not from a handler
  CHECK(order == "12345");
}

TEST_CASE_METHOD(Stage, "a timer wakes a sleeping worker, at the earliest time asked for") {
  TimePoint due;
  TimePoint woken;
  script.woken = [&] {
    woken = a.context().now();
    finish();
  };
  a.post(Step{[&] {
    due = a.context().now() + 5ms;
    for (const Duration later : {Duration(1h), Duration(0), Duration(2h)}) {
      a.context().wake_at(due + later);
    }
  }});
  start();
  await_finish();
  CHECK(woken >= due);
  CHECK_FALSE(worker->next_timer());
}

TEST_CASE_METHOD(Stage, "a timer ends with its actor") {
  a.post(Step{[this] { a.context().wake_at(a.context().now() + 1h); }});
  settle();
  REQUIRE(worker->next_timer());
  caf::anon_send(a.handle(), Destroy{});
  settle();
  CHECK_FALSE(worker->next_timer());
}

TEST_CASE_METHOD(Stage, "a descriptor is announced for as long as it is ready and watched") {
  const UniqueFd ready(::eventfd(1, EFD_CLOEXEC));
  Watch watch;
  script.woken = [this] { finish(); };
  script.readable = [&] {
    order += 'r';
    if (order.size() != 3) return;
    watch.reset();
    a.context().wake_at(a.context().now() + 2ms);  // the worker polls meanwhile
  };
  a.post(Step{[&] { watch = a.context().watch(ready.get(), EPOLLIN); }});
  start();
  await_finish();
  CHECK(order == "rrr");
}

TEST_CASE_METHOD(Stage, "the rest of a job runs when the last copy of its fence has gone") {
  Fence kept;
  a.post(Step{[&] { kept = a.context().fence_then(note('f').run); }});
  settle();
  CHECK(order.empty());
  const bool ends = GENERATE(false, true);
  if (ends) caf::anon_send(a.handle(), Destroy{});
  settle();
  kept = {};
  settle();
  CHECK(order == (ends ? "" : "f"));
}

TEST_CASE_METHOD(Stage, "a request fails if its handler throws or its actor has ended") {
  int failures = 0;
  const auto request = [&] {
    ask(a.handle(), Reset{}, [&](const Result<>& answer) { failures += answer ? 0 : 1; });
  };
  request();
  a.post(note('a'));
  caf::anon_send(a.handle(), Destroy{});
  a.post(note('x'));
  request();
  settle();
  CHECK(failures == 2);
  CHECK(order == "a");
  CHECK(script.crashes == std::vector<std::string>{"on purpose"});
  CHECK(group->live_actors == 1);
}

}  // namespace verbena
