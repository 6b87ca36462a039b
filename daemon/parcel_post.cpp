// Every release must read this framing: only what the parcels hold has a version.

#include "daemon/parcel_post.hpp"

#include <poll.h>

#include <array>
#include <nlohmann/json.hpp>

#include "base/mapping.hpp"
#include "base/unix_socket.hpp"

namespace verbena {
namespace {

using Tree = nlohmann::json;

/// The bytes that bring some of a parcel's descriptors. The first of all is the memfd.
struct Label {
  std::array<char, 8> magic{'v', 'b', 'p', 'a', 'r', 'c', 'e', 'l'};
  std::uint64_t descriptors_to_follow = 0;
};

/// The memfd holds the length of a tree, the tree in CBOR, and then the values end to end, since
/// a device's state is too long to be copied about.
class ParcelWriter {
 public:
  explicit ParcelWriter(int file) : fds_{file} {}

  Result<std::vector<int>> write(const Parcel& parcel) {
    std::string tree;
    Tree::to_cbor(describe(parcel), tree);
    const std::uint64_t length = tree.size();
    pending_.assign(reinterpret_cast<const char*>(&length), sizeof length).append(tree);
    for (const std::string_view value : values_) {
      constexpr std::size_t long_value = 4096;
      if (value.size() < long_value) {
        pending_ += value;
        continue;
      }
      VERBENA_TRY(put(std::exchange(pending_, {})));
      VERBENA_TRY(put(value));
    }
    VERBENA_TRY(put(pending_));
    return std::move(fds_);
  }

 private:
  Tree describe(const Parcel& parcel) {
    Tree tree = Tree::array({Tree::object(), Tree::object(), Tree::object()});
    for (const auto& [name, value] : parcel.values) {
      tree[0][name] = {std::exchange(size_, size_ + value.size()), value.size()};
      values_.emplace_back(value);
    }
    for (const auto& [name, fd] : parcel.descriptors) {
      const auto [entry, is_new] = indices_.try_emplace(fd.number, fds_.size());
      if (is_new) fds_.push_back(fd.number);
      tree[1][name] = entry->second;
    }
    for (const auto& [name, list] : parcel.lists) {
      for (const Parcel& part : list) tree[2][name].push_back(describe(part));
    }
    return tree;
  }

  Result<> put(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t count = ::write(fds_[0], bytes.data(), bytes.size());
      if (count < 0) return system_failure("cannot write the state down");
      bytes.remove_prefix(count);
    }
    return {};
  }

  std::vector<int> fds_;
  std::map<int, std::size_t> indices_;
  std::vector<std::string_view> values_;
  std::size_t size_ = 0;
  std::string pending_;
};

using Descriptors = std::vector<std::shared_ptr<UniqueFd>>;

/// Throws if the parts do not fit.
Parcel parcel_of(const Tree& tree, std::string_view values, const Descriptors& fds) {
  Parcel parcel;
  for (const auto& [name, place] : tree.at(0).items()) {
    parcel.values[name] = values.substr(place.at(0), place.at(1));
  }
  for (const auto& [name, index] : tree.at(1).items()) {
    parcel.descriptors[name] = {fds.at(index)->get(), fds.at(index)};
  }
  for (const auto& [name, list] : tree.at(2).items()) {
    for (const Tree& part : list) parcel.add(name) = parcel_of(part, values, fds);
  }
  return parcel;
}

Result<Parcel> read_parcel(const Descriptors& fds) {
  const auto file = Mapping::examine(fds[0]->get(), 0, sizeof(std::uint64_t));
  VERBENA_TRY(file.map([](const auto&) {}));
  auto mapping =
      Mapping::create(file->st_size, PROT_READ, MAP_SHARED | MAP_POPULATE, fds[0]->get());
  VERBENA_TRY(mapping);
  std::string_view bytes(reinterpret_cast<const char*>(mapping->bytes().data()), file->st_size);
  std::uint64_t length = 0;
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&length), sizeof length));
  try {
    return parcel_of(Tree::from_cbor(bytes.substr(0, length)), bytes.substr(length), fds);
  } catch (const std::exception& cause) {
    return system_failure(cause.what(), EPROTO);
  }
}

}  // namespace

Result<> send_parcel(int socket, const Parcel& parcel) {
  const UniqueFd file(::memfd_create("verbena-parcel", MFD_CLOEXEC));
  if (!file) return system_failure("cannot make a file for the state");
  auto fds = ParcelWriter(file.get()).write(parcel);
  VERBENA_TRY(fds);
  for (std::span<const int> rest = *fds; !rest.empty();) {
    const auto batch = rest.first(std::min(rest.size(), most_sent_descriptors));
    rest = rest.subspan(batch.size());
    const Label label{.descriptors_to_follow = rest.size()};
    if (send_with_descriptors(socket, std::as_bytes(std::span(&label, 1)), batch, MSG_DONTWAIT) <
        0) {
      return system_failure("cannot reach the other daemon");
    }
  }
  return {};
}

Result<Parcel> receive_parcel(int socket, std::chrono::nanoseconds patience) {
  Descriptors fds;
  for (Label label{.descriptors_to_follow = 1}; label.descriptors_to_follow > 0;) {
    if (!await_readable(socket, patience)) {
      return tl::unexpected(Error{"the other daemon did not answer in time", ETIMEDOUT});
    }
    Received received = receive_with_descriptors(
        socket, std::as_writable_bytes(std::span(&label, 1)), most_sent_descriptors);
    if (received.count <= 0) return tl::unexpected(Error{"the other daemon has gone", EPIPE});
    if (received.has_lost_fds) return system_failure("cannot receive descriptors", EMFILE);
    if (received.count != sizeof label || label.magic != Label().magic || received.fds.empty()) {
      return tl::unexpected(Error{"what came is not from a daemon", EPROTO});
    }
    for (UniqueFd& fd : received.fds) fds.push_back(std::make_shared<UniqueFd>(std::move(fd)));
  }
  return read_parcel(fds);
}

bool await_readable(int fd, std::chrono::nanoseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (pollfd watch{.fd = fd, .events = POLLIN};;) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    const int ready = ::poll(&watch, 1, std::max<int>(0, left.count()));
    if (ready >= 0 || errno != EINTR) return ready > 0;
  }
}

}  // namespace verbena
