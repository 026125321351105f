include(../Adapter.cmake)
add_adapter(ruby calibration.c delivery.c imports.c key_table.c lock.c session.c)
