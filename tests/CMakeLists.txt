set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# Each of these files is one program, in tests/ beside the binary.
file(GLOB PROGRAM_SOURCES CONFIGURE_DEPENDS unit/test_*.c programs/*.c bench/*.c)
foreach(source IN LISTS PROGRAM_SOURCES)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE core)
endforeach()

set(INJECT ${PROJECT_SOURCE_DIR}/src/capture/inject)
target_sources(test_capture_cubin PRIVATE ${INJECT}/cubin.c ${INJECT}/blob.c)

# A driver that only tests load, through LD_LIBRARY_PATH. It is never installed.
file(GLOB STUB_SOURCES CONFIGURE_DEPENDS stub/*.c)
add_library(stub SHARED ${STUB_SOURCES})
target_link_libraries(stub PRIVATE ${CMAKE_DL_LIBS})
if(CUPTI_INCLUDE_DIRECTORY)
  target_include_directories(stub SYSTEM PRIVATE ${CUPTI_INCLUDE_DIRECTORY})
endif()
target_compile_options(stub PRIVATE -Wno-unused-parameter)
set_target_properties(stub PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/stub)
add_custom_command(TARGET stub POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink libcuda.so.1 $<TARGET_FILE_DIR:stub>/libnvidia-ml.so.1)

# Without FUZZ these are compiled and not linked, so that every build keeps them in step with the code.
file(GLOB FUZZ_SOURCES CONFIGURE_DEPENDS fuzz/fuzz_*.c)
foreach(source IN LISTS FUZZ_SOURCES)
  get_filename_component(name ${source} NAME_WE)
  if(FUZZ)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${source})
  endif()
  target_compile_options(${name} PRIVATE -Wno-missing-prototypes)
  target_link_libraries(${name} PRIVATE core)
endforeach()
