pkg_check_modules(protobuf_c REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_package(ZLIB REQUIRED)
find_program(PROTOC_C protoc-c REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/pprof.pb-c.c ${CMAKE_CURRENT_BINARY_DIR}/pprof.pb-c.h)
add_custom_command(
  OUTPUT ${generated}
  COMMAND ${PROTOC_C} --c_out=${CMAKE_CURRENT_BINARY_DIR} -I${CMAKE_CURRENT_LIST_DIR} pprof.proto
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/pprof.proto)
target_sources(views PRIVATE ${generated})
target_link_libraries(views PUBLIC PkgConfig::protobuf_c ZLIB::ZLIB)
