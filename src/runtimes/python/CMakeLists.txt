include(../Adapter.cmake)
add_adapter(python calibration.c delivery.c imports.c key_table.c lock.c session.c shared_table.c)
file(GLOB interpreter_sources CONFIGURE_DEPENDS interpreter/*.c)
target_sources(python_adapter PRIVATE ${interpreter_sources})
