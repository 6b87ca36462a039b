// The `local` backend, on as many workers as VERBENA_TEST_WORKERS says.

#include <cstdlib>

#include "tests/conformance/site.hpp"

namespace verbena::conformance {
namespace {

class LocalSite : public Site {
 public:
  std::unique_ptr<driver::Machine> boot(unsigned index, driver::MachineOptions options) override {
    options.addresses = {fmt::format("10.0.0.{}", index + 1), fmt::format("fd00::{}", index + 1)};
    return driver::must(driver::Machine::boot(runtime_.get(), options));
  }

 private:
  static std::string workers() {
    const char* text = std::getenv("VERBENA_TEST_WORKERS");
    return text != nullptr ? text : "1";
  }

  driver::Runtime runtime_ =
      driver::must(driver::create_runtime({{"workers", workers()}, {"log-level", "error"}}));
};

}  // namespace

const Traits& backend_traits() {
  static const Traits traits;
  return traits;
}

std::unique_ptr<Site> make_site() { return std::make_unique<LocalSite>(); }

}  // namespace verbena::conformance
