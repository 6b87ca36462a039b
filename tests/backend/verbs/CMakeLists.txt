# These need an RDMA device, so tests/guest runs them, in a guest with Linux rxe or mlx5.
add_executable(conformance_verbs host_test.cpp mad_test.cpp site.cpp stock_peer_test.cpp)
target_link_libraries(conformance_verbs PRIVATE verbena_test_main verbena_conformance verbena_mux)
target_precompile_headers(conformance_verbs REUSE_FROM verbena_test_precompiled)

add_executable(verbs_cost cost.cpp)
target_link_libraries(verbs_cost PRIVATE verbena_driver verbena_backend)
target_compile_options(verbs_cost PRIVATE -O3)

# This one needs no device: its own definitions take the place of libibverbs's.
verbena_test(verbs_on_a_mock SOURCES mock_nic.cpp mock_nic_test.cpp
  LINKS verbena_fixture verbena_backend verbena_mux)
