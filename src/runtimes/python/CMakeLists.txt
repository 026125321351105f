include(../Adapter.cmake)
add_adapter(python calibration.c imports.c key_table.c session.c)
