// The `roce` backend: guest 0 in this process, guest 1 in another, and a veth pair between them.

#include "tests/conformance/site.hpp"

#include "tests/backend/roce/network.hpp"
#include "tests/conformance/restoring.hpp"

namespace verbena::conformance {
namespace {

class RoceSite : public Site {
 public:
  RoceSite() {
    [[maybe_unused]] static const bool has_wire = (roce_test::add_wire(), true);
    runtime_ = driver::must(driver::create_runtime({{"log-level", "error"}}));
  }

  std::unique_ptr<driver::Machine> boot(unsigned index, driver::MachineOptions options) override {
    options = roce_test::on_wire(index, std::move(options));
    if (index == 1) return roce_test::boot_in_second_process(options);
    return boot_here(runtime_.get(), options);
  }

 private:
  driver::Runtime runtime_;
};

}  // namespace

const Traits& backend_traits() {
  static const Traits traits{.backend = "roce", .one_runtime = false};
  return traits;
}

std::unique_ptr<Site> make_site() { return std::make_unique<RoceSite>(); }

}  // namespace verbena::conformance
