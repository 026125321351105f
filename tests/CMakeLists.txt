# Unit tests are cmocka programs, one per file. The others drive the built command from pytest.
pkg_check_modules(cmocka IMPORTED_TARGET cmocka)
if(cmocka_FOUND)
  file(GLOB units CONFIGURE_DEPENDS unit/test_*.c)
  foreach(unit ${units})
    get_filename_component(name ${unit} NAME_WE)
    add_executable(${name} ${unit})
    target_link_libraries(${name} PRIVATE tool PkgConfig::cmocka)
    add_test(NAME ${name} COMMAND ${name})
  endforeach()
endif()

find_program(PYTEST NAMES pytest-3 pytest)
if(CALLTIME_SANITIZE)
  set(selection -m sanitized)
endif()
file(GLOB suites CONFIGURE_DEPENDS test_*.py)
foreach(suite ${suites})
  get_filename_component(name ${suite} NAME_WE)
  add_test(NAME ${name}.py COMMAND ${PYTEST} -q -p no:cacheprovider ${selection} ${suite}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  # pytest exits with 5 when the selection leaves a file no test.
  set_tests_properties(${name}.py PROPERTIES SKIP_RETURN_CODE 5 TIMEOUT 600
                       ENVIRONMENT CALLTIME_BUILD=${PROJECT_BINARY_DIR})
endforeach()
