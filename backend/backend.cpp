#include "backend/backend.hpp"

#include "backend/local/local_transport.hpp"

namespace verbena {
namespace {

class LocalBackend final : public Backend {
 public:
  void start(Self& /*self*/, DeviceView view) override { view_ = std::move(view); }

  std::unique_ptr<Transport> make_transport(QpPort& qp) override {
    return std::make_unique<LocalTransport>(qp, view_);
  }

 private:
  DeviceView view_;
};

}  // namespace

Result<std::unique_ptr<Backend>> open_backend(const BackendSettings& settings, const Log& /*log*/) {
  switch (settings.kind) {
    case BackendKind::local: return std::make_unique<LocalBackend>();
    case BackendKind::roce: break;
  }
  return failure("unknown backend");
}

}  // namespace verbena
