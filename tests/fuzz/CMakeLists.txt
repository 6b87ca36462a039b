# Any build has the objects, for the linter. The program needs libFuzzer: see scripts/fuzz.
add_library(verbena_fuzz_targets OBJECT EXCLUDE_FROM_ALL
  commands.cpp main.cpp mlx5.cpp mux.cpp roce.cpp state.cpp tenant.cpp vfio_user.cpp wqes.cpp
  ../backend/buffer_over.cpp ../backend/roce/frames.cpp)
target_link_libraries(verbena_fuzz_targets
  PUBLIC verbena_simulator verbena_vfio_user verbena_mux verbena_mlx5_driver)

if(VERBENA_SANITIZE MATCHES fuzzer-no-link)
  add_executable(verbena_fuzz)
  target_link_libraries(verbena_fuzz PRIVATE verbena_fuzz_targets)
  target_link_options(verbena_fuzz PRIVATE -fsanitize=fuzzer)
endif()

# Its names for queues and frames are those of the PVRDMA driver too.
set_source_files_properties(mlx5.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
