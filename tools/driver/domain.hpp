#pragma once

// Contexts, protection domains and memory regions. Each must outlive what is made from it.

#include "tools/driver/guest.hpp"
#include "tools/driver/requests.hpp"

namespace verbena::driver {

/// A process that has opened the device, or the kernel: the owner of one doorbell page.
class Context : public Object {
 public:
  static Result<std::unique_ptr<Context>> open(Guest& guest);
  /// The kernel's context, which takes no command.
  static std::unique_ptr<Context> kernel(Guest& guest);

  bool is_kernel() const { return is_kernel_; }
  std::uint32_t page() const { return page_; }
  void ring(std::uint32_t offset, std::uint32_t value) const { guest().ring(page_, offset, value); }

 private:
  Context(Guest& guest, std::uint32_t page, bool is_kernel)
      : Object(guest, ObjectKind::context), page_(page), is_kernel_(is_kernel) {}
  std::uint32_t page_;
  bool is_kernel_;
};

class Pd : public Object {
 public:
  static Result<std::unique_ptr<Pd>> create(const Context& context);
  const Context& context() const { return context_; }

 private:
  explicit Pd(const Context& context)
      : Object(context.guest(), ObjectKind::pd), context_(context) {}
  const Context& context_;
};

inline constexpr AccessFlags any_access{Access::local_write, Access::remote_write,
                                        Access::remote_read, Access::remote_atomic};

struct MrOptions {
  std::size_t length = page_size;
  AccessFlags access = any_access;
  Layout layout = Layout::scattered;
  std::uint32_t page_offset = 0;  // where it starts in its first page
  Ram* ram = nullptr;             // other memory that the device has, in place of the guest's
  bool at_host_address = false;   // named as this process sees it, which takes contiguous pages
};

/// A region with the buffer that it covers. Offsets count from the region's first byte.
class Mr : public Object {
 public:
  static Result<std::unique_ptr<Mr>> create(const Pd& pd, const MrOptions& options = {});
  /// A buffer under a kernel PD's DMA key; it is contiguous whatever the options say.
  static Result<std::unique_ptr<Mr>> create_dma(const Pd& pd, MrOptions options = {});
  /// A buffer whose keys work once the request from `register_wr` has run.
  static Result<std::unique_ptr<Mr>> create_fast(const Pd& pd, const MrOptions& options = {});
  ~Mr() { (void)destroy(); }

  /// Takes the next key, as the kernel's users do before each fast registration.
  SendWr register_wr(std::uint64_t id);

  std::size_t length() const { return options_.length; }
  std::uint32_t lkey() const { return lkey_; }
  std::uint32_t rkey() const { return rkey_; }
  abi::Sge sge(std::size_t offset, std::size_t length) const {
    return {start_ + offset, static_cast<std::uint32_t>(length), lkey_};
  }
  Remote remote(std::size_t offset = 0) const { return {start_ + offset, rkey_}; }

  const Pages& pages() const { return pages_; }
  template <class T>
  T& as(std::size_t offset = 0) const {
    return pages_.as<T>(options_.page_offset + offset);
  }
  void write(std::size_t offset, std::span<const std::byte> bytes) const {
    pages_.write(options_.page_offset + offset, bytes);
  }
  std::vector<std::byte> read(std::size_t offset, std::size_t length) const {
    return pages_.read(options_.page_offset + offset, length);
  }

 private:
  Mr(const Pd& pd, const MrOptions& options);
  Result<> announce(const Pd& pd, MrKind kind);

  MrOptions options_;
  Pages pages_;
  std::unique_ptr<Directory> fast_directory_;
  std::uint64_t fast_list_ = 0;
  std::uint64_t start_;
  std::uint32_t lkey_ = 0;
  std::uint32_t rkey_ = 0;
};

}  // namespace verbena::driver
