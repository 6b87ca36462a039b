#include "mux/sender_pool.hpp"

#include <sys/eventfd.h>

namespace verbena::mux {

Result<> SenderPool::start(ClientId client, const Message& message) {
  Result<Sender*> taken = take_idle();
  VERBENA_TRY(taken);
  Sender* sender = *taken;
  sender->thread.run([this, sender, client, message] {
    Result<> result = sender->way_out->send(message);
    const std::scoped_lock lock(mutex_);
    idle_.push_back(sender);
    finished_.push_back({client, std::move(result)});
    ::eventfd_write(signal_.get(), 1);
  });
  return {};
}

std::vector<SenderPool::Sent> SenderPool::take_finished() {
  const std::scoped_lock lock(mutex_);
  eventfd_t count = 0;
  ::eventfd_read(signal_.get(), &count);
  return std::exchange(finished_, {});
}

Result<SenderPool::Sender*> SenderPool::take_idle() {
  if (const std::scoped_lock lock(mutex_); !idle_.empty()) {
    Sender* sender = idle_.back();
    idle_.pop_back();
    return sender;
  }
  if (senders_.size() == max_senders) return failure("{} sends are waiting already", max_senders);
  auto way_out = port_.open_sender();
  VERBENA_TRY(way_out);
  senders_.push_back(std::make_unique<Sender>());
  senders_.back()->way_out = std::move(*way_out);
  return senders_.back().get();
}

}  // namespace verbena::mux
