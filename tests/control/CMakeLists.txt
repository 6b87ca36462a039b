verbena_test(control
  SOURCES capture_test.cpp command_test.cpp ../backend/roce/bystander.cpp
          ../daemon/daemon_process.cpp
  LINKS verbena_roce_support verbena_control)
target_compile_definitions(test_control PRIVATE
  VERBENA_ICRC_JUDGE="${CMAKE_CURRENT_SOURCE_DIR}/judge_icrc")
add_dependencies(test_control verbena)
add_test(NAME control_mlx5 COMMAND test_control [both-models])
set_tests_properties(control_mlx5 PROPERTIES ENVIRONMENT VERBENA_TEST_MODEL=mlx5 TIMEOUT 600)
