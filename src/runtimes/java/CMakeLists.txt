# Any JDK from 17 on can build the adapter, which then serves all of them.
find_package(Java 17 QUIET COMPONENTS Development)
if(Java_FOUND)
  file(REAL_PATH ${Java_JAVAC_EXECUTABLE} javac)
  get_filename_component(jdk_bin ${javac} DIRECTORY)
  find_path(JDK_INCLUDE_DIR jvmti.h PATHS ${jdk_bin}/../include NO_DEFAULT_PATH)
endif()
if(NOT JDK_INCLUDE_DIR)
  message(WARNING "No JDK 17 or later was found, so this build will not profile Java methods")
  return()
endif()

set(probes_class ${CMAKE_CURRENT_BINARY_DIR}/java/lang/CalltimeProbes.class)
set(binder_class ${CMAKE_CURRENT_BINARY_DIR}/calltime/Binder.class)
add_custom_command(
  OUTPUT ${probes_class} ${binder_class}
  COMMAND ${javac} -source 17 -target 17 -Xlint:-options -g:none -d ${CMAKE_CURRENT_BINARY_DIR}
          --patch-module java.base=. CalltimeProbes.java Binder.java
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS CalltimeProbes.java Binder.java)

include(../Adapter.cmake)
add_adapter(java key_table.c)
file(GLOB parts CONFIGURE_DEPENDS classfile/*.c inline/*.c vm/*.c
     ${CMAKE_SYSTEM_PROCESSOR}/*.[cS])
target_sources(java_adapter PRIVATE ${parts})
target_include_directories(java_adapter SYSTEM PRIVATE ${JDK_INCLUDE_DIR} ${JDK_INCLUDE_DIR}/linux)
embed_file(java_adapter probes_class_file ${probes_class})
embed_file(java_adapter binder_class_file ${binder_class})
