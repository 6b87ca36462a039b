add_library(verbena_flood STATIC flood.cpp)
target_link_libraries(verbena_flood PUBLIC verbena_driver)

verbena_test(hostile SOURCES greed_test.cpp history_test.cpp rewrite_test.cpp
  LINKS verbena_flood verbena_fixture verbena_local_site ARGUMENTS "~[mlx5]")
verbena_test_on_mlx5(hostile_mlx5 test_hostile)

add_executable(bench_floods bench.cpp)  # for `scripts/bench floods`
target_link_libraries(bench_floods PRIVATE verbena_flood verbena_bench)

foreach(target verbena_flood bench_floods)
  target_compile_options(${target} PRIVATE "SHELL:-O1")
  if(NOT VERBENA_SANITIZE)  # whose flags differ between the product and its tests
    target_precompile_headers(${target} REUSE_FROM verbena_precompiled)
  endif()
endforeach()
