find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET GLOBAL libseccomp)

add_subdirectory(driver)
add_subdirectory(bench)
add_subdirectory(stress)
add_subdirectory(inspect)

verbena_layer(tools
  SOURCES command_line.cpp
          serve/daemon.cpp serve/line_writer.cpp serve/port.cpp serve/reporter.cpp serve/sandbox.cpp
          serve/serve.cpp serve/signals.cpp serve/vmm_recipes.cpp
  USES messages mux device config adapter vfio_user driver bench stress inspect
  LINKS CLI11::CLI11 nlohmann_json::nlohmann_json PkgConfig::seccomp)

# Flags are read once, and optimising CLI11 takes longer than all the rest.
set_source_files_properties(command_line.cpp PROPERTIES
  COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(verbena main.cpp)
target_link_libraries(verbena PRIVATE verbena_tools)
