# The fuzzers run on the simulator too.
add_library(verbena_simulator STATIC scheduler.cpp simulated_runtime.cpp)
target_link_libraries(verbena_simulator PUBLIC verbena_actors verbena_driver)

# verbena::copy and verbena::Buffer::write, through which payload reaches guest memory.
set(copy _ZN7verbena4copyERKNS_6BufferEmS2_mm)
set(write _ZNK7verbena6Buffer5writeEmSt4spanIKSt4byteLm18446744073709551615EE)
add_library(verbena_scenario OBJECT
  area.cpp fault_injection.cpp main.cpp model.cpp scenario.cpp snapshots.cpp)
target_link_libraries(verbena_scenario PUBLIC verbena_simulator)
target_compile_definitions(verbena_scenario PRIVATE VERBENA_COPY="${copy}" VERBENA_WRITE="${write}")
target_link_options(verbena_scenario INTERFACE LINKER:--wrap=${copy},--wrap=${write})

foreach(target verbena_simulator verbena_scenario)
  target_compile_options(${target} PRIVATE "SHELL:-O1")  # CMake would drop a second plain -O1
  if(NOT VERBENA_SANITIZE)  # whose flags differ between the product and its tests
    target_precompile_headers(${target} REUSE_FROM verbena_precompiled)
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON)
endforeach()

verbena_test(races SOURCES race_test.cpp LINKS verbena_simulator)

add_executable(test_sim)
target_link_libraries(test_sim PRIVATE verbena_scenario)
if(VERBENA_SANITIZE)
  add_test(NAME sim COMMAND test_sim 1 200)
  return()
endif()
add_test(NAME sim COMMAND test_sim 1 3000)

# The simulation must fail when a safeguard is missing. The mutated copies are linked ahead of the
# libraries, so their originals must be objects of their own, which the linker then leaves out.
set(originals ${PROJECT_SOURCE_DIR}/actors/qp/qp.cpp
              ${PROJECT_SOURCE_DIR}/backend/local/local_requester.cpp)
set_source_files_properties(${originals} TARGET_DIRECTORY verbena_actors verbena_backend
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set(mutants ${CMAKE_CURRENT_BINARY_DIR}/mutants.cpp)
add_custom_command(OUTPUT ${mutants} DEPENDS ${originals} mutate.cmake VERBATIM
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${mutants}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/mutate.cmake)
add_executable(test_sim_mutants ${mutants})
target_link_libraries(test_sim_mutants PRIVATE verbena_scenario)
set_target_properties(test_sim_mutants PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)

function(expect_caught safeguard violation)
  add_test(NAME sim_without_${safeguard} COMMAND test_sim_mutants 1 20000)
  set_tests_properties(sim_without_${safeguard} PROPERTIES ENVIRONMENT VERBENA_REMOVE=${safeguard}
    PASS_REGULAR_EXPRESSION "violation: [^\n]*(${violation})[^\n]*\nseed [0-9]+ failed")
endfunction()
expect_caught(destroy_fence "which is gone|was copying it")
expect_caught(worker_fence "was copying it")
expect_caught(ticket "bytes copied|with no cause|succeeded|arrived after")
expect_caught(lease "touched a buffer")
expect_caught(suspend "Bus Master")
expect_caught(flush "unflushed|never completes")
expect_caught(saved_psn "with no cause")
add_test(NAME sim_with_nothing_removed COMMAND test_sim_mutants 1 200)
