add_library(verbena_roce_support STATIC
  buffer_over.cpp fake_qp.cpp roce/frames.cpp roce/network.cpp roce/second_process.cpp)
target_link_libraries(verbena_roce_support PUBLIC verbena_fixture verbena_backend)
target_precompile_headers(verbena_roce_support REUSE_FROM verbena_test_precompiled)

verbena_test(roce_protocol SOURCES roce/frame_test.cpp roce/protocol_test.cpp roce/simulated_link.cpp
  LINKS verbena_roce_support)

add_library(verbena_roce_site OBJECT roce/site.cpp)
target_link_libraries(verbena_roce_site PUBLIC verbena_roce_support)
target_precompile_headers(verbena_roce_site REUSE_FROM verbena_test_precompiled)

verbena_test(conformance_roce LINKS verbena_conformance verbena_roce_site verbena_roce_support)
verbena_test_on_mlx5(conformance_roce_mlx5 test_conformance_roce)
if(NOT VERBENA_SANITIZE)  # for the time that they take
  verbena_test_with_restores(conformance_roce_with_restores test_conformance_roce)
endif()

verbena_test(roce
  SOURCES roce/bystander.cpp roce/host_test.cpp roce/route_test.cpp roce/stranger_test.cpp
          roce/wire_test.cpp
  LINKS verbena_roce_site verbena_roce_support)
set_source_files_properties(roce/wire_test.cpp PROPERTIES
  COMPILE_DEFINITIONS VERBENA_CAPTURE_JUDGE="${CMAKE_CURRENT_SOURCE_DIR}/roce/judge_capture")

add_library(verbena_fault_cases OBJECT faults_test.cpp live_faults_test.cpp)
target_link_libraries(verbena_fault_cases PUBLIC verbena_fixture verbena_backend)
target_precompile_headers(verbena_fault_cases REUSE_FROM verbena_test_precompiled)
verbena_test(faults SOURCES faulty_transport_test.cpp
  LINKS verbena_fault_cases verbena_local_site verbena_roce_support)
verbena_test_on_mlx5(faults_mlx5 test_faults VERBENA_TEST_WORKERS=2)
verbena_test(faults_roce LINKS verbena_fault_cases verbena_roce_site verbena_roce_support)
add_subdirectory(verbs)

add_executable(bench_roce roce/bench.cpp)
target_link_libraries(bench_roce PRIVATE verbena_roce_support)
