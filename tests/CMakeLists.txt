# A unit test lies beside its subject as NAME_test.cpp, and a fuzzer as NAME_fuzz.cpp.
find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

add_folder(support support USES sandbox GTest::gmock rapidcheck)

file(GLOB_RECURSE tests CONFIGURE_DEPENDS ../src/*_test.cpp ../guest/*_test.cpp)
# The parts of the agent that need no guest are built again here, with the sanitizers.
add_executable(unit-tests ${tests} ../guest/agent/backlog.cpp)
target_include_directories(unit-tests PRIVATE ${CMAKE_BINARY_DIR}/include/agent)
target_link_libraries(unit-tests support api audit bench GTest::gtest_main)
set_target_properties(unit-tests PROPERTIES UNITY_BUILD_BATCH_SIZE 12)

file(GLOB_RECURSE fuzzers CONFIGURE_DEPENDS ../src/*_fuzz.cpp)
add_custom_target(fuzzers)
foreach(source ${fuzzers})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} api)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers ${name})
endforeach()
