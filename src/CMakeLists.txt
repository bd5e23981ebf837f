file(GLOB SOURCES CONFIGURE_DEPENDS */*.c)
list(FILTER SOURCES EXCLUDE REGEX "/cli/[^/]*$")
add_library(core STATIC ${SOURCES})
target_include_directories(core PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(core PUBLIC CUGRAPHRUN_VERSION="${PROJECT_VERSION}" CUDA_DIRECTORY="${CUDA_DIRECTORY}")
# supc++ is the static part of the C++ runtime, for its demangler alone.
target_link_libraries(core PUBLIC PkgConfig::LIBRARIES Threads::Threads supc++ m ${CMAKE_DL_LIBS})
set_source_files_properties(expr/ops.c PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/kernels)
set_source_files_properties(base/embedded.c PROPERTIES
  COMPILE_DEFINITIONS KERNELS_DIRECTORY="${PROJECT_SOURCE_DIR}/kernels"
  OBJECT_DEPENDS "${PROJECT_SOURCE_DIR}/kernels/builtin.cu;${PROJECT_SOURCE_DIR}/kernels/condition.cuh;${PROJECT_SOURCE_DIR}/kernels/tune.cu")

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

file(GLOB COMMAND_SOURCES CONFIGURE_DEPENDS cli/*.c)
add_executable(cugraphrun ${COMMAND_SOURCES})
target_link_libraries(cugraphrun PRIVATE core)

add_subdirectory(capture/inject)
