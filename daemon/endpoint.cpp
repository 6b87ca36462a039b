#include "daemon/endpoint.hpp"

namespace verbena {

void CloseListener::operator()(UnixListener* listener) const {
  const std::unique_ptr<UnixListener> owned(listener);
  vfio_user::close_in_background(owned->withdraw());
}

Result<> Endpoint::blame(const Result<>& outcome) const {
  if (outcome) return {};
  return failure("{}: {}", name(), outcome.error().message);
}

Result<> Endpoint::accept() const {
  auto socket = listener->accept();
  if (!socket && socket.error().system_code == EAGAIN) return {};
  VERBENA_TRY(socket);
  device->server().serve(std::move(*socket));
  return {};
}

}  // namespace verbena
