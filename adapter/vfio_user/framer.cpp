#include "adapter/vfio_user/framer.hpp"

namespace verbena::vfio_user {

Result<std::optional<Message>> Framer::next() {
  // One message may be unfinished while the read that ends it brings the next one's descriptors.
  if (attached_.size() > 2 * most_descriptors) return failure("too many descriptors arrived");
  Message message;
  if (end_ - begin_ < sizeof(Header)) return std::nullopt;
  std::memcpy(&message.header, &buffer_[begin_], sizeof(Header));
  const std::size_t size = message.header.size;
  if (size < sizeof(Header) || size > largest_message) {
    return failure("a message claims {} bytes, outside {} to {}", size, sizeof(Header),
                   largest_message);
  }
  if (end_ - begin_ < size) return std::nullopt;

  message.payload = std::span(buffer_).subspan(begin_, size).subspan(sizeof(Header));
  begin_ += size;
  position_ += size;
  while (!attached_.empty() && attached_.front().position < position_) {
    message.fds.push_back(std::move(attached_.front().fd));
    attached_.pop_front();
  }
  return message;
}

std::span<std::byte> Framer::space() {
  if (begin_ > 0) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
  }
  if (end_ == buffer_.size()) buffer_.resize(2 * end_);
  return std::span(buffer_).subspan(end_);
}

void Framer::received(std::size_t count, std::vector<UniqueFd> fds) {
  end_ += count;
  for (UniqueFd& fd : fds) attached_.push_back({position_ + (end_ - begin_) - 1, std::move(fd)});
}

void Framer::pack(Parcel& parcel) const {
  parcel.put_bytes("unread", std::span(buffer_).subspan(begin_, end_ - begin_));
  for (const Attached& each : attached_) {
    Parcel& entry = parcel.add("unread-descriptors");
    entry.put("position", each.position - position_);
    entry.lend("descriptor", each.fd.get());
  }
}

void Framer::unpack(Parcel& parcel) {
  const std::span<const std::byte> unread = parcel.bytes("unread");
  buffer_.insert(buffer_.begin(), unread.begin(), unread.end());
  end_ = unread.size();
  for (Parcel& entry : parcel.lists["unread-descriptors"]) {
    attached_.push_back({entry.number("position"), entry.take("descriptor")});
  }
}

}  // namespace verbena::vfio_user
