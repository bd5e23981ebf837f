if(NOT CUPTI_INCLUDE_DIRECTORY)
  message(STATUS "CUPTI's headers were not found: `cugraphrun capture` is built without its library")
  return()
endif()

# It is loaded into other people's programs, so it links libc alone and takes no sanitizer's runtime.
string(REGEX REPLACE "-f(no-)?sanitize[^ ]*" "" CMAKE_C_FLAGS "${CMAKE_C_FLAGS}")
file(GLOB INJECT_SOURCES CONFIGURE_DEPENDS *.c)
add_library(cugraphrun-capture MODULE ${INJECT_SOURCES} ${PROJECT_SOURCE_DIR}/src/base/elf_file.c)
target_include_directories(cugraphrun-capture PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(cugraphrun-capture SYSTEM PRIVATE ${CUPTI_INCLUDE_DIRECTORY})
target_link_libraries(cugraphrun-capture PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(cugraphrun-capture PRIVATE LINKER:-z,defs LINKER:-z,nodelete)
set_target_properties(cugraphrun-capture PROPERTIES
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS cugraphrun-capture LIBRARY DESTINATION lib/cugraphrun)
