# What `cmake --install` and CPack put where. All paths are relative, so that the installed tree can be moved.
include(GNUInstallDirs)
set(SHARE ${CMAKE_INSTALL_DATADIR}/cugraphrun)

add_custom_command(OUTPUT cugraphrun.schema.json
  COMMAND cugraphrun schema > cugraphrun.schema.json
  DEPENDS cugraphrun)
add_custom_target(schema ALL DEPENDS cugraphrun.schema.json)

# For the tarball's libraries. Unlike a RUNPATH, an RPATH also finds what those need in turn.
set_target_properties(cugraphrun PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/cugraphrun")
target_link_options(cugraphrun PRIVATE LINKER:--disable-new-dtags)

install(TARGETS cugraphrun RUNTIME DESTINATION bin)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/graphs ${PROJECT_SOURCE_DIR}/kernels DESTINATION ${SHARE})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/cugraphrun.schema.json bats-helper.bash DESTINATION ${SHARE})
install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME cugraphrun)
install(FILES completion.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions RENAME _cugraphrun)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
foreach(section 1 5 7)
  file(GLOB PAGES CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/man/*.${section})
  install(FILES ${PAGES} DESTINATION ${CMAKE_INSTALL_MANDIR}/man${section})
endforeach()

install(CODE "set(BINARY \"$<TARGET_FILE:cugraphrun>\")\nset(DOCUMENTS \"${CMAKE_INSTALL_DOCDIR}\")"
  COMPONENT libraries EXCLUDE_FROM_ALL)
install(SCRIPT bundle.cmake COMPONENT libraries EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Build, run, check and time CUDA graphs from a text description")
set(CPACK_PACKAGE_DESCRIPTION "Running a graph needs the NVIDIA driver, and NVRTC from the CUDA Toolkit.")
set(CPACK_PACKAGE_CONTACT "The cugraphrun maintainers")
set(CPACK_PACKAGE_FILE_NAME cugraphrun-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bats, gcc, gnuplot-nox | gnuplot, graphviz, jq, libvulkan1, make")
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/by_generator.cmake)
include(CPack)
