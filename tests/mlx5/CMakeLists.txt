add_library(verbena_mlx5_driver STATIC card.cpp queues.cpp)
target_link_libraries(verbena_mlx5_driver PUBLIC verbena_driver)

verbena_test(mlx5 SOURCES command_test.cpp counter_test.cpp ethernet_test.cpp key_test.cpp work_test.cpp
  LINKS verbena_mlx5_driver)
add_test(NAME mlx5_fields COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/fields_test.py ${CMAKE_C_COMPILER})
