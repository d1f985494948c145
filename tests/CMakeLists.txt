# Each C test is a program that needs only libweft and libc.
function(add_program name)
  add_executable(${name} ${ARGN} c/harness.c)
  target_link_libraries(${name} PRIVATE weft m Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE KERNEL_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/kernels")
endfunction()

# Further arguments are environment variables.
function(add_run name program)
  add_test(NAME ${name} COMMAND ${program})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
  set_property(TEST ${name} PROPERTY ENVIRONMENT WEFT_CACHE_PATH=${PROJECT_BINARY_DIR}/test-cache WEFT_VERIFY_IR=1 ${ARGN})
  if(CMAKE_CROSSCOMPILING_EMULATOR)
    list(GET CMAKE_CROSSCOMPILING_EMULATOR 0 emulator)
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT WEFT_TESTS_EMULATOR=${emulator})
  endif()
endfunction()

file(GLOB tests CONFIGURE_DEPENDS c/test_*.c)
foreach(source ${tests} c/print_gradients.c)
  get_filename_component(name ${source} NAME_WE)
  add_program(${name} ${source})
  add_run(${name} ${name})
endforeach()
foreach(name test_allocator test_float_mode test_stack)
  target_sources(${name} PRIVATE c/scenarios.c)
endforeach()

# These run again with a bundle that has to hold all the library's own kernels that they launch.
set(bundle ${CMAKE_CURRENT_BINARY_DIR}/libraries.bundle)
add_run(bundle_libraries "weft_command;build;${CMAKE_CURRENT_SOURCE_DIR}/kernels/library_types.py;--library;all;-o;${bundle}")
set_tests_properties(bundle_libraries PROPERTIES FIXTURES_SETUP bundle)
foreach(name indirect level_sets mesh mesh_tools optimizers primitives solvers sparse surface tape volumes)
  add_run(test_${name}_on_bundle test_${name} WEFT_TESTS_BUNDLE=${bundle} CUDA_VISIBLE_DEVICES= WEFT_TESTS_NEED_GPU=)
  set_tests_properties(test_${name}_on_bundle PROPERTIES FIXTURES_REQUIRED bundle)
endforeach()

# This one holds the library itself, so that the linker can send its allocations to the test.
add_executable(allocation_failures c/allocation_failures.c c/scenarios.c c/harness.c)
target_link_libraries(allocation_failures PRIVATE weft_objects)
target_compile_definitions(allocation_failures PRIVATE _GNU_SOURCE KERNEL_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/kernels")
foreach(function malloc calloc realloc aligned_alloc strdup strndup free)
  target_link_options(allocation_failures PRIVATE LINKER:--wrap=${function})
endforeach()
add_run(allocation_failures allocation_failures)

# So does this one, which runs the compiler's passes on IR that it reads from text.
file(GLOB compiler_sources CONFIGURE_DEPENDS compiler/*.c)
add_executable(test_compiler ${compiler_sources} c/harness.c)
target_link_libraries(test_compiler PRIVATE weft_objects)
target_include_directories(test_compiler PRIVATE ../src c)
target_compile_definitions(test_compiler PRIVATE _GNU_SOURCE KERNEL_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/kernels")
add_run(test_compiler test_compiler)

# So do these. In the first, the runtime's code is built to count the basic blocks that it runs.
file(GLOB_RECURSE counted_sources CONFIGURE_DEPENDS ../src/runtime/*.c)
list(APPEND counted_sources ../src/backend/keeper.c ../src/backend/commands.c ../src/backend/thread_capture.c ../src/base/pointer_map.c)
add_library(counted_runtime OBJECT ${counted_sources})
target_compile_options(counted_runtime PRIVATE -O0 -fsanitize-coverage=trace-pc)
set_target_properties(counted_runtime PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # or the linter reads them twice
add_executable(growth c/growth.c c/harness.c $<TARGET_OBJECTS:counted_runtime>
  "$<FILTER:$<TARGET_OBJECTS:weft_objects>,EXCLUDE,/src/(runtime/[a-z_/]+|backend/(keeper|commands|thread_capture)|base/pointer_map)[.]c[.]o$>")
add_dependencies(growth weft_objects)
foreach(name regions commands cores)
  add_executable(${name} c/${name}.c c/harness.c)
  target_link_libraries(${name} PRIVATE weft_objects)
  add_run(${name} ${name})
endforeach()
foreach(name counted_runtime growth regions commands cores)
  target_include_directories(${name} PRIVATE ../include ../src)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE KERNEL_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/kernels")
endforeach()
target_link_libraries(growth PRIVATE Threads::Threads ${system_libraries})
add_run(growth growth)

# With this folder in LD_LIBRARY_PATH, a program finds the doubles of the driver and of NVRTC.
set(double_folder ${CMAKE_CURRENT_BINARY_DIR}/double)
file(GLOB double_sources CONFIGURE_DEPENDS driver/double/*.c)
add_library(driver_double SHARED ${double_sources})
add_library(nvrtc_double SHARED driver/nvrtc_double.c)
target_include_directories(driver_double PRIVATE ../include ../src)
target_compile_definitions(driver_double PRIVATE _GNU_SOURCE DOUBLE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/driver/double")
target_link_libraries(driver_double PRIVATE Threads::Threads m ${CMAKE_DL_LIBS})
set_target_properties(driver_double PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${double_folder})
set_target_properties(nvrtc_double PROPERTIES OUTPUT_NAME nvrtc SOVERSION 13 LIBRARY_OUTPUT_DIRECTORY ${double_folder})

# These run twice: on the machine as it is, and on the doubles.
file(GLOB runtime_sources CONFIGURE_DEPENDS driver/runtime/*.c)
add_program(test_runtime ${runtime_sources} driver/rig.c)
add_program(test_random_steps driver/test_random_steps.c driver/rig.c)
foreach(name test_runtime test_random_steps)
  target_include_directories(${name} PRIVATE ../src)
  add_dependencies(${name} driver_double nvrtc_double)
  add_run(${name} ${name})
  add_run(${name}_on_double ${name} LD_LIBRARY_PATH=${double_folder} WEFT_NVRTC=)
endforeach()
add_dependencies(allocation_failures driver_double nvrtc_double)
add_run(allocation_failures_of_gpu "allocation_failures;gpu" LD_LIBRARY_PATH=${double_folder} WEFT_NVRTC=)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64) # where the double can emulate kernels
  add_dependencies(commands driver_double nvrtc_double)
  add_run(commands_on_emulator commands LD_LIBRARY_PATH=${double_folder} WEFT_NVRTC= WEFT_CUBLAS=/nonexistent
    WEFT_DOUBLE_CACHE=${PROJECT_BINARY_DIR}/double-cache WEFT_DOUBLE_EMULATES=1)
endif()

add_subdirectory(fuzz)
