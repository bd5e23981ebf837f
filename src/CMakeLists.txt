file(GLOB SOURCES CONFIGURE_DEPENDS */*.c)
list(FILTER SOURCES EXCLUDE REGEX "/cli/[^/]*$")
add_library(core STATIC ${SOURCES})
target_include_directories(core PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(core PUBLIC CUGRAPHRUN_VERSION="${PROJECT_VERSION}" CUDA_DIRECTORY="${CUDA_DIRECTORY}")
# supc++ is the static part of the C++ runtime, for its demangler alone.
target_link_libraries(core PUBLIC PkgConfig::LIBRARIES Threads::Threads supc++ m ${CMAKE_DL_LIBS})
target_include_directories(core PRIVATE ${PROJECT_SOURCE_DIR}/kernels)
file(GLOB EMBEDDED_FILES ${PROJECT_SOURCE_DIR}/kernels/* export/program/*)
set_source_files_properties(base/embedded.c PROPERTIES
  COMPILE_DEFINITIONS PROJECT_DIRECTORY="${PROJECT_SOURCE_DIR}"
  OBJECT_DEPENDS "${EMBEDDED_FILES}")

# Nothing links the fixed parts of an exported program. They are compiled for the warnings and the linters.
file(GLOB EXPORTED_SOURCES export/program/*.c)
configure_file(${PROJECT_SOURCE_DIR}/kernels/condition.cuh exported/arithmetic.h COPYONLY)
add_library(exported OBJECT ${EXPORTED_SOURCES})
target_include_directories(exported PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/exported)
target_compile_options(exported PRIVATE -Wno-unused-function)

find_path(VULKAN_INCLUDE_DIRECTORY vulkan/vulkan_core.h HINTS ENV VULKAN_SDK PATH_SUFFIXES include)
if(VULKAN_INCLUDE_DIRECTORY)
  target_include_directories(core SYSTEM PUBLIC ${VULKAN_INCLUDE_DIRECTORY})
  target_compile_definitions(core PUBLIC HAVE_VULKAN)
else()
  message(STATUS "Vulkan's headers were not found: semaphores will work only with inherited descriptors")
endif()

if(CUPTI_INCLUDE_DIRECTORY)
  set_source_files_properties(measure/activity.c PROPERTIES
    COMPILE_DEFINITIONS HAVE_CUPTI COMPILE_OPTIONS "-isystem;${CUPTI_INCLUDE_DIRECTORY}")
else()
  message(STATUS "CUPTI's headers were not found: --profile and --trace are left out")
endif()

find_path(SANITIZER_INCLUDE_DIRECTORY sanitizer_patching.h
  HINTS ${CUDA_INCLUDE_DIRECTORY} ${CUDA_DIRECTORY} ${CUDA_DIRECTORY}/../.. ${PROJECT_BINARY_DIR}/sanitizer
  PATH_SUFFIXES compute-sanitizer/include)
if(SANITIZER_INCLUDE_DIRECTORY)
  set_source_files_properties(observe/sanitizer.c PROPERTIES
    COMPILE_DEFINITIONS HAVE_SANITIZER COMPILE_OPTIONS "-idirafter;${SANITIZER_INCLUDE_DIRECTORY}")
else()
  message(STATUS "The Compute Sanitizer API's headers were not found: --observe and tune --relax are left out")
endif()

file(GLOB COMMAND_SOURCES CONFIGURE_DEPENDS cli/*.c)
add_executable(cugraphrun ${COMMAND_SOURCES})
target_link_libraries(cugraphrun PRIVATE core)

add_subdirectory(capture/inject)
