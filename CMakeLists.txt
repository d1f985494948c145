cmake_minimum_required(VERSION 3.18)
file(STRINGS include/weft/version.h version REGEX WEFT_VERSION_STRING)
string(REGEX MATCH "[0-9.]+" version "${version}")
project(weft VERSION ${version} LANGUAGES C)

# As part of another project, Weft changes no setting outside its own folders.
string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" is_top_level)

option(WEFT_PYTHON "Build the Python extension" OFF)
option(WEFT_TESTS "Build the C tests and the examples" ${is_top_level})
option(WEFT_INSTALL "Give the libraries, the headers and the command install rules" ${is_top_level})
option(WEFT_WERROR "Make warnings errors" OFF)
option(WEFT_FUZZ "Build the fuzzers, which needs clang" OFF)
set(WEFT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(is_top_level)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
if(NOT CMAKE_BUILD_TYPE AND is_top_level)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  add_compile_options(-O2 -DNDEBUG)
endif()
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_UNITY_BUILD OFF) # its files share static names
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF) # the static library is made of plain objects
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# The last two undo a parent's -ffast-math, under which results would change.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -fno-semantic-interposition -fno-plt -fno-fast-math -ffp-contract=off)
if(WEFT_WERROR)
  add_compile_options(-Werror)
endif()
if(WEFT_SANITIZE)
  add_compile_options(-fsanitize=${WEFT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${WEFT_SANITIZE})
endif()
if(WEFT_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link -DWEFT_FUZZ)
  # No fuzzer reaches these, and their unrolled loops take minutes to instrument.
  file(GLOB unrolled src/sparse/arithmetic_*.c)
  set_source_files_properties(${unrolled} PROPERTIES COMPILE_OPTIONS -O0)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
file(GLOB_RECURSE all_inputs CONFIGURE_DEPENDS src/* include/*)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded.c)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DOUTPUT=${embedded} -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${all_inputs} cmake/embed.cmake
  VERBATIM)

find_package(Threads REQUIRED)
add_library(weft_objects OBJECT ${sources} ${embedded})
target_include_directories(weft_objects PUBLIC include PRIVATE src)
target_compile_definitions(weft_objects PRIVATE _GNU_SOURCE)
set(system_libraries m ${CMAKE_DL_LIBS})
# Some compilers bring GNU's libiconv, whose header then hides that of the C library.
include(CheckCSourceCompiles)
check_c_source_compiles("#include <iconv.h>\nint main(void) { return iconv_close(iconv_open(\"\", \"\")); }" WEFT_LIBC_HAS_ICONV)
if(NOT WEFT_LIBC_HAS_ICONV)
  list(APPEND system_libraries iconv)
endif()
target_link_libraries(weft_objects PUBLIC Threads::Threads ${system_libraries})
# Worker threads run the library's code until the process ends.
target_link_options(weft_objects INTERFACE LINKER:-z,nodelete)
# The library's calls of its own public functions are direct.
target_link_options(weft_objects INTERFACE LINKER:-Bsymbolic-functions)

if(NOT SKBUILD)
  add_library(weft SHARED)
  target_link_libraries(weft PRIVATE weft_objects)
  target_include_directories(weft PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  set_target_properties(weft PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

  add_executable(weft_command cli/main.c cli/command.c cli/header.c)
  target_link_libraries(weft_command PRIVATE weft)
  set_target_properties(weft_command PROPERTIES OUTPUT_NAME weft EXPORT_NAME command RUNTIME_OUTPUT_DIRECTORY bin)
  include(cmake/static.cmake)
  add_library(weft::weft ALIAS weft)
  add_library(weft::static ALIAS weft_static)
  add_executable(weft::command ALIAS weft_command)
  include(cmake/weftKernels.cmake)
  if(WEFT_INSTALL)
    include(cmake/install.cmake)
  endif()
endif()

if(WEFT_PYTHON)
  add_subdirectory(python)
endif()
if(WEFT_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
