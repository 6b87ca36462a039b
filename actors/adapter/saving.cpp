// How the adapter pauses, saves and restores its device.

#include "actors/adapter/adapter.hpp"
#include "device/memory/saved_memory.hpp"
#include "messages/device.hpp"

namespace verbena {

// ---- Pausing ----

void Adapter::on(SetPaused&& set, const Promise<>& promise) {
  jobs_.push_back([this, set, promise](const Turn& turn) {
    if (set.paused == paused_) return promise({});
    if (!saving_.may_pause) return promise(saving_.may_pause);
    const Then done = [promise, turn] { promise({}); };
    set.paused ? pause(done) : resume(done);
  });
}

void Adapter::pause(const Then& then) {
  paused_ = true;
  interrupts_.set_paused(true);
  self_.ask(shared_->device.handle(), SetActivity{bus_master_, true},
            [this, then](const Result<>& /*set*/) { come_to_rest(then); });
}

// Events wait until the CQs have written the completions that came before them.
void Adapter::resume(const Then& then) {
  self_.ask(shared_->device.handle(), SetActivity{bus_master_, false},
            [this, then](const Result<>& /*set*/) {
              paused_ = false;
              interrupts_.set_paused(false);
              if (std::exchange(was_rung_, false)) router_.take_pending();
              on(Wake{});
              then();
            });
}

// Doorbells are taken only once, so that a vCPU which still runs cannot keep this from ending.
void Adapter::come_to_rest(const Then& then) {
  const auto at_rest = [this](Then step) {
    at_rest_ = std::move(step);
    self_.resume_later();
  };
  at_rest([this, at_rest, then] {
    if (!std::exchange(was_rung_, false)) return then();
    router_.take_pending();
    at_rest(then);
  });
}

// ---- Saving ----

void Adapter::on(SaveDevice&& request, const Promise<>& promise) {
  jobs_.push_back([this, request, promise](const Turn& turn) {
    if (!saving_.may_pause) return promise(saving_.may_pause);
    if (!paused_) return promise(failure("the device must be paused first"));
    save([request, promise, turn](Result<SavedBytes> state) {
      if (!state) return promise(failure("the device cannot be saved: {}", state.error().message));
      *request.state = std::move(*state);
      promise({});
    });
  });
}

void Adapter::save(const Callback<SavedBytes>& then) {
  const auto memory = std::make_shared<SavedMemory>(tables());
  const Transcript head{memory, std::make_shared<Archive>(*memory)};
  const Transcript rest{memory, std::make_shared<Archive>(*memory)};
  const Then join = [head, rest, then] {
    Archive& whole = *head.archive;
    whole.append(*rest.archive);
    then(whole.outcome().map([&] { return whole.take(); }));
  };
  persist_settings(*head.archive);
  come_to_rest([=, this] { persist_state(rest, [=, this] { persist_table(head, join); }); });
}

// ---- Restoring ----

// What the device was before is saved, and loaded again after a failure.
void Adapter::on(RestoreDevice&& request, const Promise<>& promise) {
  jobs_.push_back([this, request, promise](const Turn& turn) {
    if (!saving_.may_pause) return promise(saving_.may_pause);
    if (registers_->has_driver())
      return promise(failure("a guest is using the device; reset it first"));

    const auto give_up = [this, promise, turn, was_paused = paused_](const Error& cause) {
      const Then answer = [=, kept = turn] {
        promise(failure("the saved state cannot be restored: {}", cause.message));
      };
      was_paused ? answer() : resume(answer);
    };
    const auto load_over = [=, this](Result<SavedBytes> saved) {
      if (!saved) return give_up(saved.error());
      const auto before = std::make_shared<const SavedBytes>(std::move(*saved));
      load(request.state, [=, this](const Result<>& loaded) {
        if (loaded) return promise({});
        load(*before,
             [before, loaded, give_up](const Result<>& /*undone*/) { give_up(loaded.error()); });
      });
    };
    pause([this, load_over] { save(load_over); });
  });
}

void Adapter::load(std::span<const std::byte> state, const Callback<>& then) {
  const auto memory = std::make_shared<SavedMemory>(tables());
  const Transcript saved{memory, std::make_shared<Archive>(*memory, state)};
  const Then finish = [this, saved, then] {
    bus_master_ = config_.bus_master();
    shared_->doorbells->set_listening(config_.memory_space());
    interrupts_.follow(config_);
    come_to_rest([outcome = saved.archive->outcome(), then] { then(outcome); });
  };
  persist_settings(*saved.archive);
  reset_device([=, this] {
    come_to_rest([=, this] { persist_table(saved, [=, this] { persist_state(saved, finish); }); });
  });
}

// ---- Both ----

void Adapter::persist_settings(Archive& archive) const {
  std::map<std::string, std::string> saved;
  for (const Setting& setting : saving_.fixed_settings) saved[setting.key] = setting.value;
  constexpr std::size_t most_settings = 256;
  archive.map(saved, most_settings, "the count of settings");
  for (const auto& [key, value] : saving_.fixed_settings) {
    if (saved[key] == value) continue;
    archive.require(false, fmt::format("it was saved with {} = {}, and this device has {}", key,
                                       quoted_excerpt(saved[key]), quoted_text(value)));
  }
}

void Adapter::persist_table(const Transcript& transcript, const Then& then) {
  if (transcript.memory->persist_table(*transcript.archive)) return then();
  self_.fence_then([=, this] { persist_table(transcript, then); });
}

void Adapter::persist_state(const Transcript& transcript, const Then& then) {
  Archive& archive = *transcript.archive;
  if (archive.ok()) archive(config_, interrupts_, command_faults_, *registers_);
  if (!archive.ok()) return then();
  caf::anon_send(shared_->device.handle(), PersistObjects{transcript, self_.fence_then(then)});
}

}  // namespace verbena
