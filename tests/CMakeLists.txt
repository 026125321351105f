# Unit tests are cmocka programs, one per file. The others drive the built command from pytest.
pkg_check_modules(cmocka IMPORTED_TARGET cmocka)
if(cmocka_FOUND)
  file(GLOB units CONFIGURE_DEPENDS unit/test_*.c)
  foreach(unit ${units})
    get_filename_component(name ${unit} NAME_WE)
    add_executable(${name} ${unit})
    target_link_libraries(${name} PRIVATE tool PkgConfig::cmocka)
    add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/unit)
  endforeach()
else()
  add_test(NAME unit_tests COMMAND ${CMAKE_COMMAND} -E echo "SKIPPED [1] tests/unit: needs cmocka")
endif()

add_executable(take_samples tools/take_samples.c)
target_link_libraries(take_samples PRIVATE tool)

find_program(PYTEST NAMES pytest-3 pytest)
# Runs the tests under a path that have, or lack, the given marks.
function(add_pytest name marks path)
  if(CALLTIME_SANITIZE)
    string(APPEND marks " and sanitized")
  endif()
  add_test(NAME ${name} COMMAND ${PYTEST} -q -p no:cacheprovider -m ${marks} ${path}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600
                       ENVIRONMENT CALLTIME_BUILD=${PROJECT_BINARY_DIR})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(suite ${suites})
  get_filename_component(name ${suite} NAME)
  add_pytest(${name} "not timed" ${suite})
endforeach()

# A program that waits for a processor shows times that its test does not expect, so the tests of
# times from all suites run while nothing else does.
add_pytest(timed timed ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(timed PROPERTIES RUN_SERIAL TRUE)
