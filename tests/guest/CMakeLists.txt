# Runs inside the guests, on the stock libraries alone.
add_executable(guest_verbs
  programs/beyond_pvrdma.cpp
  programs/bugs.cpp
  programs/cm_cycles.cpp
  programs/device.cpp
  programs/differential.cpp
  programs/events.cpp
  programs/faults.cpp
  programs/large_region.cpp
  programs/limits.cpp
  programs/link.cpp
  programs/main.cpp
  programs/many_qps.cpp
  programs/memory.cpp
  programs/queue_pair.cpp
  programs/signals.cpp
  programs/sizes.cpp
  programs/windows.cpp)
target_link_libraries(guest_verbs PRIVATE verbena_common ibverbs rdmacm)
# Emulated CPUs run it, so unlike other test code it is optimised.
target_compile_options(guest_verbs PRIVATE -O1)
set_target_properties(guest_verbs PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
