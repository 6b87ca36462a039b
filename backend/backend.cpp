#include "backend/backend.hpp"

#include "backend/local/local_transport.hpp"
#include "backend/roce/roce_backend.hpp"
#include "backend/verbs/verbs_backend.hpp"

namespace verbena {
namespace {

class LocalBackend final : public Backend {
 public:
  void start(ActorContext& /*self*/, DeviceView view) override { view_ = std::move(view); }

  std::unique_ptr<Transport> make_transport(QpPort& qp) override {
    return std::make_unique<LocalTransport>(qp, view_);
  }

 private:
  DeviceView view_;
};

}  // namespace

Result<std::unique_ptr<Backend>> open_backend(const BackendSettings& settings, const Log& log,
                                              const ThreadHook& hook, Holdings& holdings) {
  switch (settings.kind) {
    case BackendKind::local: return std::make_unique<LocalBackend>();
    case BackendKind::roce: return open_roce_backend(settings, log, holdings);
    case BackendKind::verbs: return open_verbs_backend(settings, log, hook);
  }
  return failure("unknown backend");
}

}  // namespace verbena
