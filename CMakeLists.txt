cmake_minimum_required(VERSION 3.22)
project(cugraphrun VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
option(BUILD_TESTING "Build the tests" ON)
option(SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FUZZ "Build the libFuzzer targets, with the sanitizers; needs clang" OFF)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET glib-2.0>=2.68 yaml-0.1 jansson libzstd liblz4)

# Only headers are needed: CUDA's libraries are opened at run time.
find_program(NVCC nvcc)
get_filename_component(NVCC_DIRECTORY "${NVCC}" DIRECTORY)
find_path(CUDA_INCLUDE_DIRECTORY cuda.h REQUIRED
  HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH ${NVCC_DIRECTORY}/.. /usr/local/cuda /opt/cuda
  PATH_SUFFIXES include targets/x86_64-linux/include targets/sbsa-linux/include)
get_filename_component(CUDA_DIRECTORY "${CUDA_INCLUDE_DIRECTORY}" DIRECTORY)
find_path(CUPTI_INCLUDE_DIRECTORY cupti_callbacks.h
  HINTS ${CUDA_INCLUDE_DIRECTORY} ${CUDA_DIRECTORY}/extras/CUPTI/include ${CUDA_DIRECTORY}/../../extras/CUPTI/include)

# Random data and expressions must give the same bits on every machine, so no fused multiply-add.
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla
  -Wno-missing-field-initializers -ffp-contract=off)
add_compile_definitions(_GNU_SOURCE)
include_directories(SYSTEM ${CUDA_INCLUDE_DIRECTORY})

if(SANITIZE OR FUZZ)
  string(APPEND CMAKE_C_FLAGS " -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
    " -fno-omit-frame-pointer -g -O1")
endif()
if(FUZZ)
  string(APPEND CMAKE_C_FLAGS " -fsanitize=fuzzer-no-link")
endif()

add_subdirectory(src)
add_subdirectory(src/package)
if(TARGET cugraphrun-capture)
  add_dependencies(cugraphrun cugraphrun-capture)
endif()
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
