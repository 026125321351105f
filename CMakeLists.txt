cmake_minimum_required(VERSION 3.20)
project(calltime VERSION 0.1.0 DESCRIPTION "Function-level profiler for unmodified programs"
        LANGUAGES C ASM)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
option(CALLTIME_SANITIZE "Build the tool, but not what runs in the program, with ASan and UBSan" OFF)
option(CALLTIME_WERROR "Treat warnings as errors" OFF)

# The build tree has the layout of an installed one, so the command finds its adapters the same way.
set(CALLTIME_ADAPTER_DIR lib/calltime)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CALLTIME_ADAPTER_DIR})

add_compile_options(-Wall -Wextra $<$<BOOL:${CALLTIME_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE CALLTIME_VERSION="${PROJECT_VERSION}")
add_compile_definitions(CALLTIME_GUEST_HEADER="arch/${CMAKE_SYSTEM_PROCESSOR}/guest.h"
                        CALLTIME_ABI_HEADER="arch/${CMAKE_SYSTEM_PROCESSOR}/abi.h")
include_directories(src ${PROJECT_BINARY_DIR}/src)

include(cmake/Tool.cmake)
include(CTest)

file(GLOB parts CONFIGURE_DEPENDS src/*/CMakeLists.txt src/runtimes/*/CMakeLists.txt)
foreach(part ${parts})
  get_filename_component(folder ${part} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
include(cmake/Install.cmake OPTIONAL)
