# weft_add_kernels(TARGET FILE [PREFIX name] [CUDA_ARCHS 90...] [CPU_TARGETS x86_64...] [NO_CPU]
#                  [LIBRARIES optimizers...] [TANGENTS])
#
# Gives TARGET the typed header PREFIX.h of a kernel file, and embeds the file's bundle in it. PREFIX defaults to
# the name of the file. Call it in the folder that made TARGET, and link weft::weft or weft::static.
cmake_policy(PUSH)
if(POLICY CMP0116)
  cmake_policy(SET CMP0116 NEW) # the paths in the list of imports are taken as they are
endif()
function(weft_add_kernels target file)
  cmake_parse_arguments(PARSE_ARGV 2 arg "NO_CPU;TANGENTS" "PREFIX" "CUDA_ARCHS;CPU_TARGETS;LIBRARIES")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "weft_add_kernels does not take ${arg_UNPARSED_ARGUMENTS}")
  endif()
  get_filename_component(file "${file}" ABSOLUTE)
  if(NOT DEFINED arg_PREFIX)
    get_filename_component(arg_PREFIX "${file}" NAME_WE)
  endif()

  set(options --embed "${arg_PREFIX}")
  foreach(arch IN LISTS arg_CUDA_ARCHS)
    list(APPEND options --arch ${arch})
  endforeach()
  foreach(cpu IN LISTS arg_CPU_TARGETS)
    list(APPEND options --cpu ${cpu})
  endforeach()
  foreach(library IN LISTS arg_LIBRARIES)
    list(APPEND options --library ${library})
  endforeach()
  if(arg_NO_CPU)
    list(APPEND options --no-cpu)
  endif()
  if(arg_TANGENTS)
    list(APPEND options --tangents)
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/weft_kernels/${target}")
  set(header "${folder}/${arg_PREFIX}.h")
  set(source "${folder}/${arg_PREFIX}_bundle.c")
  if(NOT CMAKE_C_COMPILER_LOADED)
    string(APPEND source pp)
  endif()
  # Before that version, only a change to FILE itself is noticed, and not one to a file that it imports.
  set(imports "")
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.20)
    set(imports DEPFILE "${header}.d")
  endif()
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(
    OUTPUT "${header}" "${source}"
    COMMAND weft::command header "${file}" --prefix "${arg_PREFIX}" -o "${header}" --depfile "${header}.d"
    COMMAND weft::command build "${file}" -o "${source}" ${options}
    DEPENDS "${file}" weft::command
    ${imports}
    VERBATIM)
  target_sources(${target} PRIVATE "${header}" "${source}")
  target_include_directories(${target} PRIVATE "${folder}")
endfunction()
cmake_policy(POP)
