find_package(nlohmann_json REQUIRED)
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET GLOBAL libseccomp)
pkg_check_modules(systemd REQUIRED IMPORTED_TARGET GLOBAL libsystemd)

verbena_layer(daemon
  SOURCES background.cpp daemon.cpp daemon_succession.cpp endpoint.cpp estate.cpp
          line_writer.cpp parcel_post.cpp
          predecessor.cpp reload.cpp reporter.cpp running_device.cpp sandbox.cpp serve.cpp
          service_manager.cpp signals.cpp successor.cpp vmm_recipes.cpp
  USES base messages config adapter vfio_user
  LINKS nlohmann_json::nlohmann_json PkgConfig::seccomp PkgConfig::systemd)
