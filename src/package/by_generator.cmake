# CPack reads this once for each generator. A .deb depends on the libraries, and a tarball carries them.
if(CPACK_GENERATOR STREQUAL "TGZ")
  list(GET CPACK_INSTALL_CMAKE_PROJECTS 0 build)
  list(APPEND CPACK_INSTALL_CMAKE_PROJECTS ${build} cugraphrun libraries /)
endif()
