# Fails if a file under FOLDER includes a project folder that does not match ALLOWED.
file(GLOB_RECURSE files ${FOLDER}/*.cpp ${FOLDER}/*.hpp)
foreach(file IN LISTS files)
  file(STRINGS ${file} includes REGEX "^#include \".*/")
  list(FILTER includes EXCLUDE REGEX "^#include \"(${ALLOWED})/")
  if(includes)
    message(SEND_ERROR "${file} reaches outside its layer: ${includes}")
  endif()
endforeach()
