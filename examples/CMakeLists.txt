add_library(example_support OBJECT options.c picture.c)

function(add_example name source kernel_file)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE example_support weft m)
  target_compile_definitions(${name} PRIVATE KERNEL_FILE="${CMAKE_CURRENT_SOURCE_DIR}/${kernel_file}")
endfunction()

add_example(fountain fountain/main.c fountain/kernels.py)
add_example(waves waves/main.c waves/kernels.py)

find_package(MPI QUIET COMPONENTS C)
if(MPI_C_FOUND)
  add_example(reaction_mpi reaction_mpi.c reaction_mpi.py)
  target_link_libraries(reaction_mpi PRIVATE MPI::MPI_C)
endif()

add_test(NAME fountain COMMAND fountain ${CMAKE_CURRENT_BINARY_DIR}/fountain.png)
add_test(NAME waves COMMAND waves --size 64)
set_tests_properties(fountain waves PROPERTIES ENVIRONMENT "WEFT_CACHE_PATH=${PROJECT_BINARY_DIR}/test-cache")
