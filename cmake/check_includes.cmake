# Fails if a file under FOLDER includes a project folder that does not match ALLOWED, or names what
# only a few files may.
get_filename_component(root ${CMAKE_CURRENT_LIST_DIR} DIRECTORY)

# confine(FILE PATTERN PLACES WHAT): lines that match PATTERN may stand only in PLACES.
function(confine file pattern places what)
  file(RELATIVE_PATH name ${root} ${file})
  file(STRINGS ${file} lines REGEX "${pattern}")
  if(lines AND NOT name MATCHES "^(${places})")
    message(SEND_ERROR "${name} names ${what}: ${lines}")
  endif()
endfunction()

file(GLOB_RECURSE files ${FOLDER}/*.cpp ${FOLDER}/*.hpp)
foreach(file IN LISTS files)
  file(STRINGS ${file} includes REGEX "^#include \".*/")
  list(FILTER includes EXCLUDE REGEX "^#include \"(${ALLOWED})/")
  if(includes)
    message(SEND_ERROR "${file} reaches outside its layer: ${includes}")
  endif()

  confine(${file} "^#include .*pvrdma"
          "device/pvrdma/|device/model/model_choice.cpp|tools/driver/" "a header of the PVRDMA model")
  confine(${file} "^#include .*device/mlx5"
          "device/mlx5/|device/model/model_choice.cpp|tools/driver/" "a header of the mlx5 model")
  confine(${file} "__builtin_prefetch" "base/prefetch.hpp" "a prefetch that GCC may drop")
  # A custom scheduler needs CAF's clock class and its way to load a module, and hands an actor its
  # messages and ends it.
  confine(${file} "caf::detail|caf/detail/|scheduled_actor::|[.>]finalize\\(|define (private|protected)"
          "actors/runtime/(executor.hpp|actor_system.cpp|actor_slot.cpp)" "CAF's internals")
endforeach()
