# Builds a small project that has qref's folders and its check of the layers, with one include at a time.
cmake_minimum_required(VERSION 3.25)

file(REMOVE_RECURSE ${SCRATCH})
file(WRITE ${SCRATCH}/CMakeLists.txt "
  cmake_minimum_required(VERSION 3.25)
  project(layers NONE)
  add_custom_target(qref ALL)
  include(\"${CHECKOUT}/cmake/Layers.cmake\")
")
foreach(folder IN ITEMS tensor ops ops/tuned graph recipes loaders/common loaders/onnx loaders/tosa runtime api)
  file(WRITE ${SCRATCH}/src/${folder}/some.h "")
endforeach()
execute_process(COMMAND ${CMAKE_COMMAND} -G ${GENERATOR} -S ${SCRATCH} -B ${SCRATCH}/build
                OUTPUT_QUIET COMMAND_ERROR_IS_FATAL ANY)

# With `file` holding `#include <header>`, the build must fail and say `complaint`, or pass if that is empty.
function(check file header complaint)
  file(WRITE ${SCRATCH}/${file} "#include <vector>\n#include ${header}  // A comment; with a semicolon.\n")
  file(REMOVE ${SCRATCH}/build/layers.checked)  # Some file systems' clocks are too coarse to show the change.
  execute_process(COMMAND ${CMAKE_COMMAND} --build ${SCRATCH}/build
                  RESULT_VARIABLE failed OUTPUT_VARIABLE said ERROR_VARIABLE said)
  file(REMOVE ${SCRATCH}/${file})
  if((complaint AND NOT (failed AND said MATCHES "${complaint}")) OR (failed AND NOT complaint))
    message(SEND_ERROR "${file} includes ${header}: expected \"${complaint}\", but the build said\n${said}")
  endif()
endfunction()

check(src/loaders/onnx/file/a.cc [["recipes/some.h"]] "")
check(src/verify/diff/a.cc [["tensor/some.h"]] "")
check(src/api/formats.cc [["loaders/onnx/some.h"]] "")
check(src/loaders/onnx/a.cc [["loaders/tosa/some.h"]] "loaders/onnx may not use loaders/tosa")
check(src/loaders/onnx/a.h [["../tosa/some.h"]] "loaders/onnx may not use loaders/tosa")
check(src/loaders/new/a.cc [[<loaders/onnx/some.h>]] "loaders/new may not use loaders/onnx")
check(src/loaders/common/a.cc [["recipes/some.h"]] "loaders/common may not use recipes")
check(src/recipes/a.cc [["loaders/common/some.h"]] "recipes may not use loaders/common")
check(src/arithmetic/a.cc [["graph/some.h"]] "arithmetic may not use graph")
check(src/ops/a.cc [["tuned/some.h"]] "ops may not use ops/tuned")
check(src/api/a.cc [["loaders/onnx/some.h"]] "api may not use loaders/onnx")
check(src/verify/a.cc [["loaders/tosa/some.h"]] "verify may not use loaders/tosa")
check(src/cli/a.cc [["../tensor/some.h"]] "cli may not use tensor")
check(include/qref/a.h [["tensor/some.h"]] "a public header may not use tensor")
check(src/stray/a.cc [[<string>]] "is in no layer")
