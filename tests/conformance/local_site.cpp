// The `local` backend, with the settings in VERBENA_TEST_WORKERS and VERBENA_TEST_DOORBELLS.

#include <cstdlib>

#include "tests/conformance/restoring.hpp"
#include "tests/conformance/site.hpp"

namespace verbena::conformance {
namespace {

std::string variable(const char* name, const char* otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? text : otherwise;
}

class LocalSite : public Site {
 public:
  std::unique_ptr<driver::Machine> boot(unsigned index, driver::MachineOptions options) override {
    options.settings.insert(options.settings.begin(),
                            {"doorbells", variable("VERBENA_TEST_DOORBELLS", "trap")});
    options.addresses = {fmt::format("10.0.0.{}", index + 1), fmt::format("fd00::{}", index + 1)};
    return boot_here(runtime_.get(), options);
  }

 private:
  driver::Runtime runtime_ = driver::must(driver::create_runtime(
      {{"workers", variable("VERBENA_TEST_WORKERS", "1")}, {"log-level", "error"}}));
};

}  // namespace

const Traits& backend_traits() {
  static const Traits traits;
  return traits;
}

std::unique_ptr<Site> make_site() { return std::make_unique<LocalSite>(); }

}  // namespace verbena::conformance
