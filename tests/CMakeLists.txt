find_package(Catch2 REQUIRED)  # version 2 or 3: see catch.hpp

# Test code is built for a quick compile; what it tests is optimised.
add_compile_options(-O0)
if(VERBENA_SANITIZE MATCHES fuzzer-no-link)
  add_compile_options(-fno-sanitize=fuzzer-no-link)
endif()
# Programs and libraries share one precompiled header, so they must agree on this flag.
set(CMAKE_POSITION_INDEPENDENT_CODE OFF)
add_compile_options(-fPIC)
# From GCC 13 on, -O2 implies these flags, and code at -O1 needs them to use the product's header.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13
   AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(header $<TARGET_PROPERTY:PRECOMPILE_HEADERS_REUSE_FROM>)
  add_compile_options(
    "$<$<STREQUAL:${header},verbena_precompiled>:-munroll-only-small-loops;-mvzeroupper>")
endif()

add_library(verbena_test_main OBJECT main.cpp)
target_link_libraries(verbena_test_main PUBLIC verbena_common Catch2::Catch2)
set_target_properties(verbena_test_main PROPERTIES UNITY_BUILD OFF)

add_library(verbena_test_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
target_link_libraries(verbena_test_precompiled PRIVATE verbena_common Catch2::Catch2)
get_target_property(common_headers verbena_precompiled PRECOMPILE_HEADERS)
target_precompile_headers(verbena_test_precompiled PRIVATE ${common_headers} catch.hpp)

# verbena_test(NAME SOURCES file... LINKS target...) defines the program test_NAME and its test.
function(verbena_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS;ARGUMENTS" ${ARGN})
  add_executable(test_${name} ${ARG_SOURCES})
  target_link_libraries(test_${name} PRIVATE verbena_test_main ${ARG_LINKS})
  target_precompile_headers(test_${name} REUSE_FROM verbena_test_precompiled)
  add_test(NAME ${name} COMMAND test_${name} ${ARG_ARGUMENTS})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

# verbena_test_on_mlx5(NAME PROGRAM [VARIABLE=VALUE...]) runs a program that uses the conformance
# suite's fixture again, with mlx5 guests.
function(verbena_test_on_mlx5 name program)
  add_test(NAME ${name} COMMAND ${program} "~[pvrdma]")
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT "VERBENA_TEST_MODEL=mlx5;${ARGN}")
endfunction()

add_subdirectory(guest)
verbena_test(mux SOURCES mux/router_test.cpp mux/socket_test.cpp LINKS verbena_mux)
add_subdirectory(conformance)
add_subdirectory(backend)
verbena_test(actors
  SOURCES actors/command_test.cpp actors/limit_test.cpp actors/ring_test.cpp actors/scale_test.cpp
  LINKS verbena_fixture verbena_local_site)
verbena_test(worker SOURCES actors/worker_test.cpp LINKS verbena_actors)
verbena_test(adapter

  SOURCES adapter/advice_test.cpp adapter/api_test.cpp adapter/every_access_test.cpp adapter/pci_test.cpp
  LINKS verbena_fixture verbena_local_site)
verbena_test(saved_state SOURCES adapter/saved_state_test.cpp LINKS verbena_fixture verbena_local_site)
set_source_files_properties(adapter/saved_state_test.cpp PROPERTIES
  COMPILE_DEFINITIONS VERBENA_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/adapter/samples")
if(NOT VERBENA_SANITIZE)  # it replaces new, mmap and pthread_create, as the sanitizers do
  verbena_test(failed_creation SOURCES adapter/failed_creation_test.cpp adapter/failing_calls.cpp
    LINKS verbena_driver ${CMAKE_DL_LIBS})
endif()
verbena_test(config SOURCES config/file_test.cpp config/keys_test.cpp LINKS verbena_config)
verbena_test(daemon
  SOURCES daemon/attach_test.cpp daemon/blocking_descriptor_test.cpp daemon/command_test.cpp
          daemon/daemon_process.cpp daemon/line_writer_test.cpp daemon/memory_test.cpp
          daemon/protocol_test.cpp daemon/reload_test.cpp daemon/restart_test.cpp
          daemon/sandbox_test.cpp daemon/take_over_test.cpp daemon/take_over_network_test.cpp
          daemon/upgraded_daemon.cpp daemon/vmm_loss_test.cpp
  LINKS verbena_tools verbena_roce_support)
add_dependencies(test_daemon verbena)
add_test(NAME daemon_network COMMAND test_daemon [network])  # in a namespace of its own
set_tests_properties(daemon_network PROPERTIES TIMEOUT 600)
add_subdirectory(install)
verbena_test(device
  SOURCES device/doorbell_test.cpp device/memory_test.cpp device/ring_test.cpp device/wqe_test.cpp
  LINKS verbena_device)
add_subdirectory(mlx5)
add_subdirectory(sim)
add_subdirectory(fuzz)
add_subdirectory(hostile)
verbena_test(stress SOURCES tools/stress_test.cpp LINKS verbena_stress)
add_test(NAME stress_run COMMAND verbena stress --qps 400 --seconds 2 --seed 1 --workers 3)
add_test(NAME stress_run_with_polled_doorbells
  COMMAND verbena stress --qps 100 --seconds 1 --seed 2 --set doorbells=poll)
add_test(NAME stress_run_mlx5
  COMMAND verbena stress --qps 400 --seconds 2 --seed 3 --workers 3 --set model=mlx5)
add_test(NAME stress_run_on_a_wire
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tools/stress_on_a_wire $<TARGET_FILE:verbena>)
add_test(NAME bench_run COMMAND verbena bench
  --tests latency,bandwidth,active-qps,idle-qps,rest,round-trip,attached
  --sizes 8,65537 --layouts contiguous,scattered --qps 200 --rounds 1 --seconds 0.002 --json)
add_subdirectory(inspect)
add_subdirectory(control)
add_subdirectory(sanitizer)
