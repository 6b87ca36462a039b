find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_subdirectory(driver)
add_subdirectory(bench)
add_subdirectory(stress)
add_subdirectory(inspect)
add_subdirectory(control)

verbena_layer(tools
  SOURCES command_line.cpp
  USES base messages mux device backend config adapter vfio_user daemon driver bench stress inspect control
  LINKS CLI11::CLI11 nlohmann_json::nlohmann_json)

# Flags are read once, and optimising CLI11 takes longer than all the rest.
set_source_files_properties(command_line.cpp PROPERTIES
  COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)

add_executable(verbena main.cpp)
target_link_libraries(verbena PRIVATE verbena_tools)
