# Under cmake-js, builds the addon and speechtok-espeak. In a clone, also speechtok-check, which needs libtorch alone.
cmake_minimum_required(VERSION 3.18)
project(speechtok LANGUAGES CXX)

set(SPEECHTOK_TORCH_DIR "" CACHE PATH "The folder that holds libtorch's lib/ and include/")
if(NOT EXISTS "${SPEECHTOK_TORCH_DIR}/lib/libtorch_cpu.so")
  message(FATAL_ERROR "No libtorch in '${SPEECHTOK_TORCH_DIR}'. Run `speechtok setup`, or set SPEECHTOK_TORCH_DIR.")
endif()
# The loader would cut such a path in two, and look for the second half in the working folder.
if("${SPEECHTOK_TORCH_DIR};${CMAKE_PREFIX_PATH}" MATCHES ":")
  message(FATAL_ERROR "Libraries can't be loaded from a path with a colon. Move libtorch or the prefix to another.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/Release")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/Release")
add_compile_options(-Wall -Wextra)
include_directories(native)

# Two libraries by path, not find_package(Torch), which would link CUDA and ask for its toolkit.
find_package(Threads REQUIRED)
find_library(OPENMP_RUNTIME NAMES libgomp.so.1 gomp HINTS "${SPEECHTOK_TORCH_DIR}/lib")
if(NOT OPENMP_RUNTIME)
  set(OPENMP_RUNTIME -fopenmp)
endif()
add_library(torch INTERFACE)
target_include_directories(torch SYSTEM INTERFACE
  "${SPEECHTOK_TORCH_DIR}/include" "${SPEECHTOK_TORCH_DIR}/include/torch/csrc/api/include")
target_compile_options(torch INTERFACE -fopenmp)
target_link_libraries(torch INTERFACE
  "${SPEECHTOK_TORCH_DIR}/lib/libtorch_cpu.so" "${SPEECHTOK_TORCH_DIR}/lib/libc10.so"
  ${OPENMP_RUNTIME} Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(torch INTERFACE LINKER:--allow-shlib-undefined)

function(glob_sources result)
  list(TRANSFORM ARGN REPLACE "(.+)" "native/\\1/*.cpp")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

glob_sources(ENGINE_SOURCES core ops layers programs families train engine)
add_library(engine STATIC ${ENGINE_SOURCES})
target_link_libraries(engine PUBLIC torch)
# Parsing ATen's headers is most of the cost of each file.
target_precompile_headers(engine PRIVATE <ATen/core/Tensor.h> <ATen/Context.h> <ATen/TensorOperators.h>)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  glob_sources(SIMD_SOURCES ops/simd)
  add_library(simd STATIC ${SIMD_SOURCES})
  target_compile_options(simd PRIVATE -O3 -mavx2 -mfma -ffp-contract=fast -fno-math-errno)
  set(AVX512 -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  set_source_files_properties(native/ops/simd/avx512.cpp PROPERTIES COMPILE_OPTIONS "${AVX512}")
  set_source_files_properties(native/ops/simd/avx512_vnni.cpp PROPERTIES COMPILE_OPTIONS "${AVX512};-mavx512vnni")
  set_source_files_properties(native/ops/simd/avx512_bf16.cpp PROPERTIES COMPILE_OPTIONS "${AVX512};-mavx512bf16")
  target_link_libraries(engine PRIVATE simd)
endif()

file(GLOB CHECK_SOURCES CONFIGURE_DEPENDS test/native/*.cpp)
if(CHECK_SOURCES)
  add_executable(speechtok-check ${CHECK_SOURCES})
  target_link_libraries(speechtok-check PRIVATE engine)
  target_precompile_headers(speechtok-check REUSE_FROM engine)
  # A precompiled header needs the same flags, and an executable would get -fPIE.
  set_target_properties(speechtok-check PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(speechtok-check PRIVATE -fPIC)

  # The GPU pack is built from nothing. On few cores that takes half as long when each folder is one unit.
  cmake_host_system_information(RESULT CORES QUERY NUMBER_OF_LOGICAL_CORES)
  if(NOT CMAKE_JS_VERSION AND CORES LESS_EQUAL 4)
    foreach(source IN LISTS ENGINE_SOURCES CHECK_SOURCES)
      get_filename_component(folder "${source}" DIRECTORY)
      get_filename_component(group "${folder}" NAME)
      set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${group}")
    endforeach()
    set_target_properties(engine speechtok-check PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
    # GCC takes an included source for a header, and so warns of its anonymous namespaces.
    target_compile_options(engine PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
    target_compile_options(speechtok-check PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  endif()
endif()

if(CMAKE_JS_VERSION)
  glob_sources(ESPEAK_SOURCES espeak)
  add_executable(speechtok-espeak ${ESPEAK_SOURCES})
  # espeak-ng starts a thread, and before glibc 2.34 a program had to be linked for that.
  target_link_libraries(speechtok-espeak PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

  find_path(SNDFILE_INCLUDE sndfile.h REQUIRED)
  find_library(SNDFILE_LIBRARY sndfile REQUIRED)
  find_path(SOXR_INCLUDE soxr.h REQUIRED)
  find_library(SOXR_LIBRARY soxr REQUIRED)
  glob_sources(AUDIO_SOURCES audio)
  add_library(audio STATIC ${AUDIO_SOURCES})
  target_include_directories(audio SYSTEM PRIVATE "${SNDFILE_INCLUDE}" "${SOXR_INCLUDE}")
  target_link_libraries(audio PRIVATE "${SNDFILE_LIBRARY}" "${SOXR_LIBRARY}")

  glob_sources(ADDON_SOURCES addon)
  add_library(speechtok MODULE ${ADDON_SOURCES})
  set_target_properties(speechtok PROPERTIES PREFIX "" SUFFIX ".node")
  target_include_directories(speechtok SYSTEM PRIVATE ${CMAKE_JS_INC})
  # A worker thread may be terminated while an outcome is on its way to it, which must not end the process.
  target_compile_definitions(speechtok PRIVATE
    NAPI_VERSION=8 NODE_ADDON_API_CPP_EXCEPTIONS_ALL NAPI_CPP_EXCEPTIONS NODE_API_SWALLOW_UNTHROWABLE_EXCEPTIONS)
  target_link_libraries(speechtok PRIVATE engine audio ${CMAKE_JS_LIB})
  # libtorch keeps our allocator, so the addon must stay loaded after the worker thread that opened it has ended.
  target_link_options(speechtok PRIVATE LINKER:-z,nodelete)

  # Not named .node, since node-gyp-build takes the first such file for the addon.
  add_library(speechtok-loader MODULE native/loader/loader.cpp)
  set_target_properties(speechtok-loader PROPERTIES PREFIX "" SUFFIX ".so")
  target_include_directories(speechtok-loader SYSTEM PRIVATE ${CMAKE_JS_INC})
  target_link_libraries(speechtok-loader PRIVATE ${CMAKE_DL_LIBS})

  # For prebuilds/, with this machine's paths taken out. install(TARGETS) would do that too, but it prepares for it by
  # ending the built file's RUNPATH in an empty entry, which makes the loader search the working folder.
  foreach(target speechtok speechtok-loader speechtok-espeak)
    install(PROGRAMS $<TARGET_FILE:${target}> DESTINATION .)
    install(CODE "
      set(installed \"\${CMAKE_INSTALL_PREFIX}/$<TARGET_FILE_NAME:${target}>\")
      file(RPATH_REMOVE FILE \"\${installed}\")
      execute_process(COMMAND \"${CMAKE_STRIP}\" \"\${installed}\")")
  endforeach()
endif()
