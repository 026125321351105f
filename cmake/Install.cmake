# The installed tree can be moved as a whole: the command finds lib/calltime/ from its own place.
install(TARGETS calltime RUNTIME DESTINATION bin)

# generate_and_install(FILE DESTINATION ARGUMENT...) installs what `calltime ARGUMENT...` prints.
function(generate_and_install file destination)
  set(path ${PROJECT_BINARY_DIR}/${destination}/${file})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${destination})
  add_custom_command(OUTPUT ${path} COMMAND calltime ${ARGN} > ${path} DEPENDS calltime)
  add_custom_target(generate_${file} ALL DEPENDS ${path})
  install(FILES ${path} DESTINATION ${destination})
endfunction()
generate_and_install(calltime.1 share/man/man1 help --man)
generate_and_install(calltime share/bash-completion/completions completion bash)
generate_and_install(_calltime share/zsh/site-functions completion zsh)

# Not in bin/, where SystemTap has a dtrace of its own that other projects' builds call.
file(RELATIVE_PATH command /${CALLTIME_ADAPTER_DIR}/bin /bin/calltime)
file(MAKE_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/bin)
file(CREATE_LINK ${command} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/bin/dtrace SYMBOLIC)
install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/bin DESTINATION ${CALLTIME_ADAPTER_DIR})

install(FILES README.md DESTINATION share/doc/calltime OPTIONAL)
install(FILES LICENSE DESTINATION share/doc/calltime RENAME copyright)
install(DIRECTORY docs examples DESTINATION share/doc/calltime USE_SOURCE_PERMISSIONS OPTIONAL)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The calltime authors" CACHE STRING "The package's maintainer")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/DebianLayout.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libc6-dbg)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS sqlite3)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "calltime runs a native, Ruby, Java or Python program, with no rebuild and no\n"
    "root, and tells which functions were called, how often, and how long they took.")
list(JOIN CPACK_DEBIAN_PACKAGE_DESCRIPTION "" CPACK_DEBIAN_PACKAGE_DESCRIPTION)
include(CPack)
