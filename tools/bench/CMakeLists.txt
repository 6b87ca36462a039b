verbena_layer(bench
  SOURCES bench.cpp by_size.cpp cache_line.cpp idle_devices.cpp loops.cpp results.cpp rig.cpp
          round_trip.cpp scaling.cpp upgrade.cpp
  USES base messages adapter vfio_user driver
  LINKS nlohmann_json::nlohmann_json)

# scripts/bench preloads these.
add_library(verbena_call_counter MODULE EXCLUDE_FROM_ALL call_counter.c)
add_library(verbena_for_valgrind MODULE EXCLUDE_FROM_ALL for_valgrind.c)
