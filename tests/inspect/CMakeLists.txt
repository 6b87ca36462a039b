verbena_test(inspect SOURCES control_test.cpp diagnosis_test.cpp failure_test.cpp protocol_test.cpp
  LINKS verbena_inspect verbena_driver)

add_executable(inspect_scene scene.cpp)
target_link_libraries(inspect_scene PRIVATE verbena_driver)
add_test(NAME inspect_command COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/command_test.py ${PROJECT_BINARY_DIR})
set_tests_properties(inspect_command PROPERTIES TIMEOUT 600)

add_executable(bench_waiting bench.cpp)  # for `scripts/bench waiting-qps`
target_link_libraries(bench_waiting PRIVATE verbena_inspect verbena_driver verbena_bench)
target_compile_options(bench_waiting PRIVATE "SHELL:-O1")
if(NOT VERBENA_SANITIZE)  # whose flags differ between the product and its tests
  target_precompile_headers(bench_waiting REUSE_FROM verbena_precompiled)
endif()
