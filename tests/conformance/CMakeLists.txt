# The cases are shared. Each backend's program adds a site: see site.hpp.
add_library(verbena_fixture STATIC fixture.cpp restoring.cpp skips.cpp)
target_link_libraries(verbena_fixture PUBLIC verbena_driver Catch2::Catch2)

add_library(verbena_conformance OBJECT
  address_test.cpp atomic_test.cpp bus_master_test.cpp cq_test.cpp datagram_test.cpp error_test.cpp key_test.cpp
  mad_test.cpp srq_test.cpp state_test.cpp teardown_test.cpp transfer_test.cpp)
target_link_libraries(verbena_conformance PUBLIC verbena_fixture)

add_library(verbena_local_site OBJECT local_site.cpp)
target_link_libraries(verbena_local_site PUBLIC verbena_fixture)

foreach(target verbena_fixture verbena_conformance verbena_local_site)
  target_precompile_headers(${target} REUSE_FROM verbena_test_precompiled)
endforeach()

verbena_test(conformance LINKS verbena_conformance verbena_local_site)
add_test(NAME conformance_on_several_workers COMMAND test_conformance)
set_tests_properties(conformance_on_several_workers PROPERTIES
  ENVIRONMENT VERBENA_TEST_WORKERS=3 TIMEOUT 600)

verbena_test_on_mlx5(conformance_mlx5 test_conformance)
verbena_test_on_mlx5(conformance_mlx5_with_polled_doorbells test_conformance
  VERBENA_TEST_WORKERS=3 VERBENA_TEST_DOORBELLS=poll)

# Where PVRDMA's doorbells are polled, a user's CQ counts as always armed.
add_test(NAME conformance_with_polled_doorbells COMMAND test_conformance "~[exact-arming]")
set_tests_properties(conformance_with_polled_doorbells PROPERTIES
  ENVIRONMENT "VERBENA_TEST_WORKERS=2;VERBENA_TEST_DOORBELLS=poll" TIMEOUT 600)

# With the devices saved and restored all the while: see restoring.hpp.
function(verbena_test_with_restores name program)
  add_test(NAME ${name} COMMAND ${program})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600
    ENVIRONMENT "VERBENA_TEST_RESTORES=1;VERBENA_TEST_WORKERS=2")
  add_test(NAME ${name}_mlx5 COMMAND ${program} "~[pvrdma]")
  set_tests_properties(${name}_mlx5 PROPERTIES TIMEOUT 600
    ENVIRONMENT "VERBENA_TEST_RESTORES=1;VERBENA_TEST_MODEL=mlx5;VERBENA_TEST_DOORBELLS=poll")
endfunction()
verbena_test_with_restores(conformance_with_restores test_conformance)
