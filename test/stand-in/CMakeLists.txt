# Builds the stand-in device: a libtorch_cuda.so and a libcuda.so.1 that need no card. build.js runs this.
cmake_minimum_required(VERSION 3.18)
project(stand_in LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Both are found through LD_LIBRARY_PATH, and so is all that they need.
set(CMAKE_SKIP_RPATH ON)
add_compile_options(-O1 -Wall -Wextra)

add_library(cuda SHARED driver.cpp)
set_target_properties(cuda PROPERTIES SUFFIX ".so.1")

add_library(torch_cuda SHARED attention.cpp launch.cpp layers.cpp ledger.cpp memory.cpp products.cpp runtime.cpp)
# As one unit, ATen's headers are parsed once.
set_target_properties(torch_cuda PROPERTIES UNITY_BUILD ON)
target_include_directories(torch_cuda SYSTEM PRIVATE
  "${SPEECHTOK_TORCH_DIR}/include" "${SPEECHTOK_TORCH_DIR}/include/torch/csrc/api/include")
target_link_libraries(torch_cuda PRIVATE
  "${SPEECHTOK_TORCH_DIR}/lib/libtorch_cpu.so" "${SPEECHTOK_TORCH_DIR}/lib/libc10.so")
