# A project of its own. It takes Weft from an install, or with -DWEFT_SOURCE=PATH from its sources.
cmake_minimum_required(VERSION 3.18)
project(aim LANGUAGES CXX)

if(WEFT_SOURCE)
  include(FetchContent)
  FetchContent_Declare(weft SOURCE_DIR ${WEFT_SOURCE})
  FetchContent_MakeAvailable(weft)
else()
  find_package(weft 0.1 REQUIRED)
endif()

add_executable(aim main.cpp)
target_compile_features(aim PRIVATE cxx_std_20)
target_link_libraries(aim PRIVATE weft::static)
# -DCUDA_ARCHS=90 adds code for GPUs, which needs NVRTC, but no GPU.
weft_add_kernels(aim flight.py LIBRARIES optimizers CUDA_ARCHS ${CUDA_ARCHS})
