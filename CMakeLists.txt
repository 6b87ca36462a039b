cmake_minimum_required(VERSION 3.25)
project(verbena VERSION 0.1.0 LANGUAGES C CXX)

option(VERBENA_TESTS "Build the tests" ON)
set(VERBENA_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined or thread")

include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/layers.cmake)

add_subdirectory(messages)
add_subdirectory(device)
add_subdirectory(mux)
add_subdirectory(backend)
add_subdirectory(config)
add_subdirectory(actors)
add_subdirectory(adapter)
add_subdirectory(adapter/vfio_user)
add_subdirectory(tools)

if(VERBENA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
