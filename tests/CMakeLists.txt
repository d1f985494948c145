# Each C test is a program that needs only libweft and libc.
file(GLOB tests CONFIGURE_DEPENDS c/test_*.c)
foreach(source ${tests} c/print_gradients.c driver/test_two_gpus.c)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source} c/harness.c)
  target_link_libraries(${name} PRIVATE weft m Threads::Threads)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE KERNEL_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/kernels")
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300 ENVIRONMENT "WEFT_CACHE_PATH=${PROJECT_BINARY_DIR}/test-cache;WEFT_VERIFY_IR=1")
endforeach()

add_library(driver_double SHARED driver/double.c)
set_target_properties(driver_double PROPERTIES OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY double)
set_property(TEST test_two_gpus APPEND PROPERTY ENVIRONMENT "LD_LIBRARY_PATH=${CMAKE_CURRENT_BINARY_DIR}/double"
  "LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/driver/leaks.txt")
