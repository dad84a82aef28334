# cmake -DROOT=<checkout> -P CheckLayers.cmake fails if a file in src/ or include/ includes one that it may not use.
cmake_minimum_required(VERSION 3.25)

# layer(NAME [USES...]): the files under src/NAME may include each other, the public headers, and the files of the
# layers in USES, with whatever those may use.
function(layer name)
  set(reach ${name})
  foreach(used IN LISTS ARGN)
    list(APPEND reach ${reach_of_${used}})
  endforeach()
  set(reach_of_${name} ${reach} PARENT_SCOPE)
  set(layers ${name} ${layers} PARENT_SCOPE)  # The newest comes first, so ops/tuned is found before ops.
endfunction()

layer(tensor)
layer(quant tensor)
layer(arithmetic quant)
layer(ops quant)
layer(ops/tuned ops)
layer(graph ops arithmetic)
layer(recipes graph arithmetic)
layer(loaders/common graph)
layer(runtime graph ops/tuned)
layer(io quant)
layer(api loaders/common recipes runtime io)
layer(verify api)
layer(cli)

# Each other folder of loaders/ is a format. No layer uses one, so neither does another format.
set(format_layers)
file(GLOB folders RELATIVE ${ROOT}/src ${ROOT}/src/loaders/*)
foreach(folder IN LISTS folders)
  if(NOT folder IN_LIST layers)
    layer(${folder} loaders/common recipes)
    list(APPEND format_layers ${folder})
  endif()
endforeach()

# These alone know the formats: their table, qref/nnapi.h's entry point, and the reader of ONNX's tensor files.
set(knows_formats api/formats.cc api/nnapi.cc api/tensor_files.cc api/omitted_parts.cc)

# A layer that may use quant may use this too, as it holds only an accumulator's rules.
set(free_to_use ops/accumulator.h)

# Sets `out` to the layer of a path that is relative to src/, or to nothing.
function(layer_of path out)
  foreach(name IN LISTS layers)
    if(path MATCHES "^${name}/")
      set(${out} ${name} PARENT_SCOPE)
      return()
    endif()
  endforeach()
  set(${out} "" PARENT_SCOPE)
endfunction()

set(faults)
file(GLOB_RECURSE files RELATIVE ${ROOT}/src ${ROOT}/src/*.cc ${ROOT}/src/*.h ${ROOT}/include/*.h)
foreach(file IN LISTS files)
  cmake_path(APPEND ROOT src ${file} OUTPUT_VARIABLE path)
  cmake_path(NORMAL_PATH path)
  layer_of(${file} own)
  set(allowed ${reach_of_${own}})
  if(file IN_LIST knows_formats)
    list(APPEND allowed ${format_layers})
  elseif(file MATCHES "^\\.\\./include/")
    set(own "a public header")
  elseif(NOT own)
    string(APPEND faults "  ${path} is in no layer\n")
    continue()
  endif()

  cmake_path(GET file PARENT_PATH folder)
  file(STRINGS ${path} lines REGEX "^ *# *include" ENCODING UTF-8)
  string(REGEX MATCHALL "[\"<][A-Za-z0-9_./-]+[\">]" names "${lines}")
  foreach(name IN LISTS names)
    string(REGEX REPLACE "^.(.*).$" "\\1" header ${name})
    if(EXISTS ${ROOT}/src/${folder}/${header})  # As for the compiler, the file's own folder comes first.
      set(header ${folder}/${header})
    elseif(NOT EXISTS ${ROOT}/src/${header})
      continue()
    endif()
    cmake_path(NORMAL_PATH header)
    layer_of(${header} used)
    if(used AND NOT used IN_LIST allowed AND NOT (header IN_LIST free_to_use AND "quant" IN_LIST allowed))
      string(APPEND faults "  ${path} includes ${name}, but ${own} may not use ${used}\n")
    endif()
  endforeach()
endforeach()

if(faults)
  message(FATAL_ERROR "These break the layers that cmake/CheckLayers.cmake lists:\n${faults}")
endif()
