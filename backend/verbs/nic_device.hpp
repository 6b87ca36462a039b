#pragma once

#include <infiniband/verbs.h>

#include <memory>
#include <string>
#include <vector>

#include "backend/verbs/provider.hpp"
#include "base/fence.hpp"
#include "base/helper_thread.hpp"
#include "base/log.hpp"
#include "messages/types/backend_settings.hpp"
#include "messages/types/gid.hpp"
#include "messages/types/limits.hpp"

namespace verbena {

/// A host port's GID table.
class NicGids {
 public:
  struct Entry {
    Gid gid;
    std::uint8_t index = 0;
    bool is_roce_v2 = true;
  };

  NicGids() = default;
  explicit NicGids(std::vector<Entry> entries) : entries_(std::move(entries)) {}

  /// Of its RoCEv2 entry. A failure names its remedy.
  Result<std::uint8_t> index_of(const Gid& gid) const;
  bool is_roce_v1(std::uint8_t index) const;

 private:
  std::vector<Entry> entries_;
};

/// One open port of a host RDMA device, and the threads that make its blocking calls. It outlives
/// every object made on it. Any thread may use it.
class NicDevice {
 public:
  static Result<std::unique_ptr<NicDevice>> open(const BackendSettings& settings, const Log& log,
                                                 const ThreadHook& hook);

  ibv_context* context() const { return context_.get(); }
  ibv_comp_channel* channel() const { return channel_.get(); }
  const Provider& provider() const { return provider_; }
  const std::string& name() const { return name_; }
  std::uint8_t port() const { return port_; }
  std::uint32_t max_cqe() const { return static_cast<std::uint32_t>(device_attributes_.max_cqe); }
  std::uint32_t max_sge() const { return static_cast<std::uint32_t>(device_attributes_.max_sge); }
  /// Memory windows of type 2, and with them the requests that invalidate a key.
  bool has_windows() const;
  void constrain(Limits& limits) const;

  /// Blocks.
  Result<NicGids> read_gids() const;
  /// Blocks, to look the source up in the table as it is now.
  Result<ibv_ah_attr> address_of(const Path& path) const;

  /// Runs the calls that make, change and end objects, in order.
  HelperThread& helper() { return helper_; }
  /// Makes address handles. Those wait for ARP, and no command is to wait behind them.
  HelperThread& resolver() { return resolver_; }
  /// Holds `fence` until all that was dropped so far has ended on the host.
  void after_drops(const Fence& fence) {
    helper_.run([fence] {});
  }

  /// The same, and then closes the device.
  void close(const Fence& fence) {
    helper_.run([this, fence] {
      channel_.reset();
      context_.reset();
    });
  }

  /// Takes a new host object. It is destroyed on the helper, and keeps `parents` alive until then.
  template <class T, class... Parents>
  std::shared_ptr<T> own(T* object, int (*destroy)(T*), Parents... parents) {
    HelperThread::Job end = [this, object, destroy, parents...] {
      if (const int code = destroy(object); code != 0) report_leak(code);
    };
    return std::shared_ptr<T>(object, [this, end = std::move(end)](T* /*object*/) mutable {
      if (helper_.is_current()) return std::exchange(end, {})();
      helper_.run(std::exchange(end, {}));
    });
  }

  /// The error of a call that may pin or map memory, with the limit that is likely to blame.
  static tl::unexpected<Error> refusal(std::string_view call, int code = errno);

 private:
  NicDevice(Log log, const ThreadHook& hook)
      : log_(std::move(log)), helper_("verbena-verbs", hook), resolver_("verbena-arp", hook) {}
  Result<> attach(ibv_device& device, const BackendSettings& settings);
  void report_leak(int code) const;

  Log log_;
  std::string name_;
  std::uint8_t port_ = 0;
  std::uint32_t netdev_index_ = 0;  // 0 if no netdev is named
  Provider provider_;
  bool may_use_windows_ = false;
  ibv_device_attr device_attributes_{};
  ibv_port_attr port_attributes_{};
  std::unique_ptr<ibv_context, int (*)(ibv_context*)> context_{nullptr, ibv_close_device};
  std::unique_ptr<ibv_comp_channel, int (*)(ibv_comp_channel*)> channel_{nullptr,
                                                                         ibv_destroy_comp_channel};
  HelperThread helper_;
  HelperThread resolver_;
};

}  // namespace verbena
